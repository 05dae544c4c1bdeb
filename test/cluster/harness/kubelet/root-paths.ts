import { lstatSync, readlinkSync } from "node:fs";
import { join, resolve } from "node:path";

const MOST_LINKS = 40;

/** Follows links as a process would whose root is `root`, so that none leads out to the machine's own files. */
export function resolveIn(root: string, path: string, links = 0): string {
  if (links > MOST_LINKS) throw new Error(`${path} in ${root} is a loop of links.`);
  let resolved = "/";
  for (const name of resolve("/", path).split("/")) {
    const next = join(resolved, name);
    const isLink = lstatSync(join(root, next), { throwIfNoEntry: false })?.isSymbolicLink();
    resolved = isLink ? resolveIn(root, resolve(resolved, readlinkSync(join(root, next))), links + 1) : next;
  }
  return resolved;
}
