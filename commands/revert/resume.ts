import { findServerNamespaces, resume as endPause } from "../../kube/pause.js";
import { withClient } from "../connection.js";
import { tell, type CommandResult, type Io } from "../io.js";
import type { ClusterFlags } from "../flags.js";

interface ResumeFlags extends ClusterFlags {
  serverNamespace?: string;
}

export function resume(flags: ResumeFlags, io: Io): Promise<CommandResult> {
  return withClient(flags, async (client): Promise<CommandResult> => {
    for (const namespace of flags.serverNamespace
      ? [flags.serverNamespace]
      : await findServerNamespaces(client)) {
      const wasPaused = await endPause(client, namespace);
      tell(
        io,
        wasPaused
          ? `Resumed nearhop in namespace ${namespace}.`
          : `nearhop in namespace ${namespace} was not paused.`,
      );
    }
    return "ok";
  });
}
