// What revert cannot undo: a container cannot be taken out of a running pod, and a switch in a manifest is the user's.
import type { ApiClient } from "../../kube/client/client.js";
import { findServerArguments } from "../../kube/install-settings.js";
import { takePlanSnapshot } from "../../kube/snapshot.js";
import { DISTRIBUTIONS, identityOf, plan, sidecarStatuses } from "../../routing/index.js";
import { restartCommandFor } from "../filter-set-up.js";
import type { ClusterFlags } from "../flags.js";
import { printable, warn, type Io } from "../io.js";
import { routesIn, workloadsServing, writtenSwitchesOn } from "../still-acting.js";

export async function listRemaining(
  client: ApiClient,
  { namespace: only }: ClusterFlags,
  io: Io,
): Promise<void> {
  const { cache, refusals } = await takePlanSnapshot(client, only);
  for (const { message } of refusals.slice(0, 1))
    warn(io, `A sidecar or a switch of yours may be missing below. ${message}`);
  const print = (line: string): unknown => io.stdout.write(`${printable(line)}\n`);
  const injection = { minor: Infinity, ...findServerArguments(cache)?.sidecars };
  const options = { defaultPolicy: "auto", distributions: DISTRIBUTIONS, injection } as const;
  const routes = routesIn(plan(cache, options, undefined, cache.discovery), only);
  for (const { where, command } of writtenSwitchesOn(routes))
    print(
      `${where} is yours, and stays on. Remove it from your manifests${command ? `, and for now run: ${command}` : "."}`,
    );

  const serving = workloadsServing(routes);
  for (const status of sidecarStatuses({ view: cache, discovery: cache.discovery, ...injection })) {
    const { kind, injected, ...metadata } = status;
    const name = identityOf({ kind, metadata });
    if (injected === 0) continue;
    if ((only ?? status.namespace) === status.namespace)
      print(
        `${name}: to be rid of its sidecar, restart it during the pause${afterColon(restartCommandFor(status))}`,
      );
    else if (serving.has(name))
      print(`${name}: its sidecar serves ${only ?? ""}, and leaves it alone during the pause`);
  }
}

function afterColon(command: string | undefined): string {
  return command === undefined ? "" : `: ${command}`;
}
