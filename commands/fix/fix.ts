import { UserError } from "../../util/user-error.js";
import { fixFiles } from "./files.js";
import type { FixFlags, FixRequest } from "./request.js";
import type { CommandResult, Io } from "../io.js";

export async function fix(flags: FixFlags, io: Io, [name]: string[]): Promise<CommandResult> {
  const conflict = conflictIn(flags);
  if (conflict) throw new UserError(conflict);
  const request = { ...flags, ...parseName(name, flags.namespace) };
  if (flags.filename) return fixFiles(flags.filename, request, io);
  const { fixCluster } = await import("./cluster.js");
  return fixCluster(request, io);
}

function conflictIn({ write, apply, filename, kubeVersion }: FixFlags): string | undefined {
  if (write && apply) return "--write edits files and --apply patches the cluster: give one of them.";
  if (write && !filename) return "--write edits files: name them with -f, or patch the cluster with --apply.";
  if (apply && filename) return "--apply patches the cluster: leave out -f, or edit the files with --write.";
  if (write && filename?.includes("-"))
    return "--write cannot edit standard input: give -f a file or a folder.";
  if (apply && kubeVersion !== undefined)
    return "--apply asks the cluster what it accepts: leave out --kube-version.";
  return undefined;
}

function parseName(text: string | undefined, given: string | undefined): Pick<FixRequest, "named"> {
  if (text === undefined) return {};
  // An unset shell variable must not select everything.
  const [, namespace = given, name] = /^(?:([^/]+)\/)?([^/]+)$/.exec(text) ?? [];
  if (name === undefined) throw new UserError(`${JSON.stringify(text)} is neither NAME nor NAMESPACE/NAME.`);
  if (namespace !== (given ?? namespace))
    throw new UserError(`${text} is not in the namespace that -n gives.`);
  return { named: { namespace, name } };
}
