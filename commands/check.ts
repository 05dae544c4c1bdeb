import { setTimeout as sleep } from "node:timers/promises";
import { acceptsConnection } from "../util/prober.js";
import { warn, type CommandResult, type Io } from "./io.js";

// Within the probe's 5 s. It waits for the port, since the kubelet would try again only a second later.
const WAIT_MS = 3_000;
const RETRY_MS = 20;

/**
 * `nearhop sidecar check`, which is a sidecar's startup probe. An open port is enough, since the filter listens only
 * once it has written the controller's service account folder.
 */
export async function check({ port }: { port: number }, io: Io): Promise<CommandResult> {
  const deadline = performance.now() + WAIT_MS;
  while (performance.now() < deadline) {
    if (await acceptsConnection({ address: "127.0.0.1", port }, deadline - performance.now(), {}))
      return "ok";
    await sleep(RETRY_MS);
  }
  warn(io, `Nothing listens on 127.0.0.1:${port}.`);
  return "failed";
}
