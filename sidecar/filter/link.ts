// What the listener and the filtering process tell each other.
import { join } from "node:path";
import type { SidecarPhase } from "../state.js";

export interface FilteringSettings {
  node: string;
  from: string;
  state: string;
}

export const GAUGES = {
  narrowed_services: "Services of which the controller sees only the near endpoints.",
  watches: "Open watches that the filter answers itself.",
  probed_endpoints: "Endpoints that are probed.",
  down_endpoints: "Endpoints that fail their probe.",
};

/** Sent when the state changes, and every `REPORT_MS` as a sign of life. */
export interface FilteringReport {
  state: SidecarPhase;
  isServing: boolean;
  hasCounters?: boolean;
  gauges?: Record<keyof typeof GAUGES, number>;
}

export const REPORT_MS = 250;

/** Where the filtering process tells of each Service. */
export const SERVICES_PATH = "/nearhop/services";

/** The status of a read that the listener is to pass on. */
export const NOT_ANSWERED = 421;

/** The filtering process checks no token, so it listens on a Unix socket in the sidecar's private folder. */
export function socketIn(state: string): string {
  return join(state, "socket");
}
