export { send, type LoadOptions } from "../programs/load.js";
export { Api, ApiError } from "./api.js";
export { startCluster, type Cluster, type Place } from "./cluster.js";
export {
  breakBackend,
  dropPacketsBetween,
  dropPacketsTo,
  setBackendReady,
  throttleAccounts,
  type Undo,
} from "./faults.js";
export {
  connectThroughFilter,
  crashFiltering,
  injectionFlags,
  restartContainer,
  sidecarRights,
  signalFiltering,
  startFilteredTraefik,
  type FilterConnection,
} from "./filter.js";
export { backend, ingress, podSlice, service, tlsSecret } from "./fixtures.js";
export { manifest, type Kind, type Manifest } from "./kinds.js";
export {
  failures,
  landedOn,
  load,
  loadFrom,
  sentBetween,
  shares,
  startLoad,
  waitForLanding,
  waitForRoute,
  type SteadyLoad,
} from "./load.js";
export { runNearhop, startNearhop, webhooksInEffect, type Nearhop } from "./nearhop.js";
export type { NodeName } from "./network.js";
export { CHECKOUT } from "./paths.js";
export { run } from "./process.js";
export * from "./switches.js";
export { startTraefik, traefik, TRAEFIK_METRICS, type TraefikOptions, type TraefikPod } from "./traefik.js";
export { eventually, sleep } from "./wait.js";
export { deletePod, isReady, readyPods, type RunningPod } from "./workloads.js";
