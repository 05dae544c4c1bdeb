import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Image } from "./images.js";
import { resolveIn } from "./root-paths.js";

/** The part of an OCI image configuration that says how to run it. */
interface ImageConfig {
  Entrypoint?: string[] | null;
  Cmd?: string[] | null;
  Env?: string[] | null;
  User?: string;
  WorkingDir?: string;
  StopSignal?: NodeJS.Signals;
}

/** Reads a folder that holds an image's `rootfs/` and its `config.json`. */
export function readExportedImage(folder: string): Image {
  const [rootfs, file] = [join(folder, "rootfs"), join(folder, "config.json")];
  if (!existsSync(rootfs)) throw new Error(`${rootfs} is missing.`);
  const config = readConfig(file);
  const variables = (config.Env ?? []).map((entry) => {
    const [name = "", ...value] = entry.split("=");
    return [name, value.join("=")] as const;
  });
  return {
    rootfs,
    entrypoint: config.Entrypoint ?? [],
    args: config.Cmd ?? [],
    variables: Object.fromEntries(variables),
    workingDir: config.WorkingDir || undefined,
    stopSignal: config.StopSignal,
    files: {},
    ...identityOf(rootfs, config.User || "0"),
  };
}

function readConfig(file: string): ImageConfig {
  try {
    const { config } = JSON.parse(readFileSync(file, "utf8")) as { config?: ImageConfig };
    if (!config) throw new Error('it has no field "config"');
    return config;
  } catch (error) {
    throw new Error(`${file} is not an image configuration: ${String(error)}`, { cause: error });
  }
}

/** `spec` is USER or USER:GROUP, each a name or a number. */
function identityOf(rootfs: string, spec: string): Pick<Image, "user" | "group"> {
  const [user = "", group] = spec.split(":");
  const entry = (table: string, key: string) => {
    const file = join(rootfs, resolveIn(rootfs, `/etc/${table}`));
    const rows = existsSync(file) ? readFileSync(file, "utf8").split("\n") : [];
    const row = rows.map((line) => line.split(":")).find(([name, , id]) => name === key || id === key);
    if (!row && !/^\d+$/.test(key)) throw new Error(`${file} does not list ${key}.`);
    return { id: Number(row?.[2] ?? key), group: Number(row?.[3] ?? 0) };
  };
  const account = entry("passwd", user);
  return { user: account.id, group: group ? entry("group", group).id : account.group };
}
