// The filter and the relay are two processes each, so that a bug or a large cluster cannot cut a controller off from
// its configuration. The listener holds the controller's connections and no cache. Its child, the filtering process,
// reads the cluster and chooses the endpoints. This is what they tell each other.
import type { ServiceReport } from "../health/tracker.js";
import type { SidecarPhase } from "../state.js";

export type FilteringSettings = { node: string; from: string } & (
  { mode: "filter"; state: string } | { mode: "xds" }
);

export const GAUGES = {
  narrowed_services: "Services of which the controller uses only the near endpoints.",
  probed_endpoints: "Endpoints that are probed.",
  down_endpoints: "Endpoints that fail their probe.",
};

/** Sent when the state changes, and every `REPORT_MS` as a sign of life. */
export interface FilteringReport {
  state: SidecarPhase;
  isServing: boolean;
  hasCounters?: boolean;
  gauges?: Record<keyof typeof GAUGES, number> & { watches?: number };
}

export const REPORT_MS = 250;

/** How the relay is to order the endpoints behind one Service port. */
export interface Ranking {
  portName: string;
  /** Addresses. Each list is used only once those before it have failed. */
  ranks: string[][];
  /** No other address may be used. */
  isStrict: boolean;
}

/** By NAMESPACE/NAME. A Service that is left whole has none. */
export type Rankings = [service: string, rankings: Ranking[]][];

/** From the child. Whatever the listener sends, it answers with `services`. */
export type FilteringMessage =
  { report: FilteringReport } | { services: ServiceReport[] } | { rankings: Rankings };
