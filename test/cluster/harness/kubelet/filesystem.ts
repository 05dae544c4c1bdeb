import * as fs from "node:fs";
import { dirname, join } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { expand, type Environment } from "./environment.js";
import type { PodContext } from "./host.js";
import type { Image } from "./images.js";
import { resolveIn } from "./root-paths.js";
import { volumeFolder } from "./volumes.js";

interface Mount {
  source: string;
  target: string;
  readOnly: boolean;
}

export interface Filesystem {
  /** Mounts the container's files on `root`. Meant for private mount and process namespaces. */
  fstab: string;
  root: string;
  terminationLog: string;
}

/** Where every container has the machine's /usr, for the programs that set its user and variables. */
export const MACHINE = "/.machine";

const DEVICES = ["/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"];
const STREAMS = { fd: "", stdin: "/0", stdout: "/1", stderr: "/2" };

/** Lays out a fresh root for one run of a container, inside the pod's folder. */
export function createFilesystem(
  context: PodContext,
  container: V1Container,
  image: Image,
  environment: Environment,
): Filesystem {
  const folder = fs.mkdtempSync(join(context.folder, `${container.name}-`));
  const [root, work, fstab] = [join(folder, "root"), join(folder, "work"), join(folder, "fstab")];
  const terminationLog = join(folder, "termination-log");
  for (const each of [root, work]) fs.mkdirSync(each);
  fs.writeFileSync(terminationLog, "");
  fs.chmodSync(terminationLog, 0o666);
  const layer = new Layer(join(folder, "layer"), image.rootfs);
  writeRuntimeFiles(layer, image, context);
  const sharedMemory = join(context.folder, "shm");
  fs.mkdirSync(sharedMemory, { recursive: true });
  fs.chmodSync(sharedMemory, 0o1777);

  const mounts: Mount[] = [
    { source: "/usr", target: `${MACHINE}/usr`, readOnly: true },
    ...Object.entries(image.files).map(([target, source]) => ({ source, target, readOnly: true })),
    ...DEVICES.map((path) => ({ source: path, target: path, readOnly: false })),
    { source: sharedMemory, target: "/dev/shm", readOnly: false },
    {
      source: terminationLog,
      target: container.terminationMessagePath ?? "/dev/termination-log",
      readOnly: false,
    },
    ...volumeMounts(context, container, environment),
  ]
    .map((mount) => ({ ...mount, target: layer.resolve(mount.target) }))
    // Parents first, or they would cover what is mounted inside them.
    .sort((a, b) => a.target.length - b.target.length);
  for (const { source, target } of mounts) {
    if (fs.statSync(source).isDirectory()) layer.makeFolder(target);
    else layer.writeFile(target, "");
  }

  const access = (readOnly = false) => (readOnly ? "ro" : "rw");
  const bind = ({ source, target, readOnly }: Mount) =>
    `${escape(source)} ${escape(join(root, target))} none bind,X-mount.mkdir,${access(readOnly)}`;
  const readOnly = container.securityContext?.readOnlyRootFilesystem === true;
  const lines = [
    image.rootfs
      ? `overlay ${root} overlay lowerdir=${escape(image.rootfs)},upperdir=${layer.folder},workdir=${work},${access(readOnly)}`
      : bind({ source: layer.folder, target: "/", readOnly }),
    ...mounts.map(bind),
    `proc ${root}/proc proc ro`,
  ];
  fs.writeFileSync(fstab, `${lines.join("\n")}\n`);
  return { fstab, root, terminationLog };
}

/** A container's writable layer, over its image's own files if it has any. */
class Layer {
  constructor(
    readonly folder: string,
    private readonly lower?: string,
  ) {
    fs.mkdirSync(folder);
  }

  resolve(path: string): string {
    return this.lower ? resolveIn(this.lower, path) : join("/", path);
  }

  /** A folder here hides the owner and mode of the image's, so it takes them over. */
  makeFolder(path: string, mode = 0o755): void {
    const own = join(this.folder, path);
    if (fs.existsSync(own)) return;
    this.makeFolder(dirname(path));
    const below = this.lower ? fs.statSync(join(this.lower, path), { throwIfNoEntry: false }) : undefined;
    fs.mkdirSync(own);
    fs.chownSync(own, below?.uid ?? 0, below?.gid ?? 0);
    fs.chmodSync(own, below?.mode ?? mode);
  }

  writeFile(path: string, content: string, mode = 0o644): void {
    this.makeFolder(dirname(path));
    fs.writeFileSync(join(this.folder, path), content);
    fs.chmodSync(join(this.folder, path), mode);
  }
}

function writeRuntimeFiles(layer: Layer, image: Image, context: PodContext): void {
  layer.makeFolder("/proc");
  layer.makeFolder("/dev");
  layer.makeFolder(layer.resolve("/tmp"), 0o1777);
  for (const [name, descriptor] of Object.entries(STREAMS))
    fs.symlinkSync(`/proc/self/fd${descriptor}`, join(layer.folder, "dev", name));
  layer.writeFile("/etc/hosts", "127.0.0.1 localhost\n");
  layer.writeFile("/etc/resolv.conf", resolverOf(context));
  for (const [name, command] of Object.entries(image.commands ?? {}))
    layer.writeFile(`/opt/bin/${name}`, `#!/bin/sh\nexec ${command} "$@"\n`, 0o755);
}

function resolverOf({ host, pod }: PodContext): string {
  // Nothing listens there, so a look-up fails at once.
  if (!host.hasDns) return "nameserver 127.0.0.1\n";
  const search = `${pod.metadata.namespace}.svc.cluster.local svc.cluster.local cluster.local`;
  return `search ${search}\nnameserver ${host.network.testAddress}\noptions ndots:5\n`;
}

function volumeMounts(context: PodContext, container: V1Container, environment: Environment): Mount[] {
  return (container.volumeMounts ?? []).map(({ name, mountPath, readOnly, subPath, subPathExpr }) => {
    const volume = volumeFolder(context, name);
    // A container may have put a link there.
    const source = join(volume, resolveIn(volume, subPath ?? expand(subPathExpr ?? "", environment)));
    if (!fs.existsSync(source)) {
      fs.mkdirSync(source, { recursive: true });
      fs.chmodSync(source, fs.statSync(volume).mode);
    }
    const writable = context.pod.spec.volumes?.some((each) => each.name === name && each.emptyDir);
    return { source, target: mountPath, readOnly: readOnly === true || !writable };
  });
}

function escape(path: string): string {
  return path.replaceAll(" ", "\\040");
}
