import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { CHECKOUT, findProgram, TEST_PROGRAMS } from "../paths.js";
import { readExportedImage } from "./exported-image.js";
import { Refusal, type KubeletOptions } from "./host.js";

export interface Image {
  entrypoint: string[];
  args?: string[];
  user: number;
  group: number;
  variables: Record<string, string>;
  workingDir?: string;
  stopSignal?: NodeJS.Signals;
  /** Its own files, which no container changes. */
  rootfs?: string;
  /** Paths in the container, and what on this machine is mounted there. */
  files: Record<string, string>;
  /** Commands on the container's PATH, and what they run. */
  commands?: Record<string, string>;
}

const SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"];
const NODE_PREFIX = dirname(dirname(realpathSync(process.execPath)));

function entrypointOf(source: string): string[] {
  const dockerfile = readFileSync(join(source, "Dockerfile"), "utf8");
  return JSON.parse(/^ENTRYPOINT (.*)$/m.exec(dockerfile)?.[1] ?? "") as string[];
}

/** What the image passes to node, for a server or sidecar that is started outside a pod. */
export const HEAP_FLAGS = entrypointOf(CHECKOUT).filter((word) => word.startsWith("--"));

/** An image that also has node, and the machine's /usr for a shell. */
function onMachine(image: Omit<Image, "group" | "variables">): Image {
  return {
    ...image,
    group: image.user,
    variables: { PATH: "/opt/bin:/opt/node/bin:/usr/sbin:/usr/bin:/sbin:/bin" },
    files: {
      ...Object.fromEntries(SYSTEM.filter(existsSync).map((path) => [path, path])),
      "/opt/node": NODE_PREFIX,
      ...image.files,
    },
  };
}

const backend = () =>
  onMachine({
    entrypoint: ["node", "/opt/backend.mjs"],
    user: 0,
    files: {
      "/opt/backend.mjs": join(TEST_PROGRAMS, "backend.js"),
      "/opt/node_modules/ws": join(CHECKOUT, "node_modules/ws"),
    },
  });

const nearhop = (source: string) =>
  onMachine({
    entrypoint: entrypointOf(source),
    user: 65532,
    workingDir: "/app",
    // The parts are mounted one by one, since their folder may be closed to other users.
    files: {
      "/app/dist": join(source, "dist"),
      "/app/package.json": join(source, "package.json"),
      "/app/node_modules": join(CHECKOUT, "node_modules"),
    },
    commands: { nearhop: "node /app/dist/cli/main.js" },
  });

/** Like the stock image it runs as root, and has no other shell or tool. */
function busybox(): Image {
  const programs = ["busybox", "sh", "timeout"].map(
    (name) => [`/bin/${name}`, findProgram("busybox")] as const,
  );
  const libraries = ["/lib", "/lib64"].filter(existsSync).map((path) => [path, path] as const);
  const files = Object.fromEntries([...programs, ...libraries]);
  return { entrypoint: ["sh"], user: 0, group: 0, variables: { PATH: "/bin" }, files };
}

const BUILT_IN: Record<string, () => Image> = {
  backend,
  busybox,
  // The walk-through's application, which also answers with its pod's name.
  whoami: backend,
  nearhop: () => nearhop(CHECKOUT),
  traefik: () =>
    onMachine({ entrypoint: ["traefik"], user: 0, files: { "/opt/bin/traefik": findProgram("traefik") } }),
};

/** Finds an image by the last part of its name, whatever its registry. Only the tags in `nearhopBuilds` count. */
export function pullImage(reference = "", { exportedImages, nearhopBuilds }: KubeletOptions = {}): Image {
  const [name = "", tag = ""] = reference.split("/").at(-1)?.split(/[:@]/) ?? [];
  const build = name === "nearhop" && nearhopBuilds?.[tag];
  if (build) return nearhop(build);
  const exported = exportedImages && join(exportedImages, name);
  const image = exported && existsSync(exported) ? readExportedImage(exported) : BUILT_IN[name]?.();
  if (image) return image;
  const cause = exported ? `${exported} is missing` : "not found";
  throw new Refusal("ErrImagePull", `failed to pull image "${reference}": ${cause}`);
}
