// How the filter's listener puts a read to the filtering process.
import { join } from "node:path";

/** The status of a read that the listener is to pass on. */
export const NOT_ANSWERED = 421;

/** The filtering process checks no token, so it listens on a Unix socket in the sidecar's private folder. */
export function socketIn(state: string): string {
  return join(state, "socket");
}
