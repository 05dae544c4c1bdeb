import { MAX_FILE_BYTES } from "../files/limits.js";
import { readManifests, type Manifests, type Problem } from "../files/index.js";
import { ObjectCache } from "../kube/cache.js";
import type { Kind } from "../routing/objects/kinds.js";
import { distributionsOfVersion, type Distribution } from "../routing/topology/topology-keys.js";
import { tell, type Io } from "./io.js";
import { NEWEST_MINOR, type InputFlags } from "./flags.js";

/** The objects that a command works on, from files or from a cluster. */
export interface Input {
  cache: ObjectCache;
  distributions: readonly Distribution[];
  /** The x of Kubernetes 1.x. */
  minor: number;
  problems: Problem[];
  /** Set when the input is files. */
  manifests?: Manifests;
}

/** The kinds that a command cannot do without, and those that only sharpen its result. */
export interface Needs {
  required: readonly Kind[];
  optional: readonly Kind[];
}

export async function readInput(flags: InputFlags, io: Io, needs: Needs): Promise<Input> {
  if (flags.filename) return readFiles(flags.filename, flags, io);
  const { readCluster } = await import("./connection.js");
  return readCluster(flags, io, needs);
}

export async function readFiles(paths: string[], flags: InputFlags, io: Io): Promise<Input> {
  const manifests = await readManifests(paths, {
    stdin: () => readStdin(io),
    defaultNamespace: flags.namespace,
  });
  return {
    cache: new ObjectCache(manifests.objects),
    distributions: distributionsOfVersion(flags.kubeVersion ?? NEWEST_MINOR),
    minor: flags.kubeVersion ?? NEWEST_MINOR,
    problems: manifests.problems,
    manifests,
  };
}

/** Stops just past the limit, for the reader to refuse. */
async function readStdin(io: Io): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of io.stdin()) {
    chunks.push(Buffer.from(chunk));
    if ((size += chunk.length) > MAX_FILE_BYTES) break;
  }
  return Buffer.concat(chunks);
}

export function tellProblems(io: Io, problems: Problem[]): void {
  for (const { file, line, message } of problems)
    tell(io, line > 0 ? `${file}:${line}: ${message}` : message);
}
