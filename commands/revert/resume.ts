import { findServerNamespaces, resume as endPause } from "../../kube/pause.js";
import { withClient } from "../connection.js";
import { warn, type CommandResult, type Io } from "../io.js";
import type { ClusterFlags } from "../flags.js";

interface ResumeFlags extends ClusterFlags {
  serverNamespace?: string;
}

export function resume(flags: ResumeFlags, io: Io): Promise<CommandResult> {
  return withClient(flags, async (client): Promise<CommandResult> => {
    for (const namespace of await findServerNamespaces(client, flags.serverNamespace)) {
      const subject = `nearhop in namespace ${namespace}`;
      warn(io, (await endPause(client, namespace)) ? `Resumed ${subject}.` : `${subject} was not paused.`);
    }
    return "ok";
  });
}
