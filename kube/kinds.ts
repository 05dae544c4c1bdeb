// The kinds that a plan is made from. The server watches them, and a command lists them once.
import { WORKLOAD_KINDS } from "../routing/discovery/controller-pods.js";
import type { Kind } from "../routing/objects/kinds.js";
import { CUSTOM_ROUTING_KINDS } from "../routing/routes/index.js";

export const PLAN_KINDS = {
  /** Without these there is nothing to plan. */
  routes: ["Ingress", "Service"],
  /** Without these a plan may be reported, but nothing may be written. */
  policies: ["IngressClass", "Namespace", "EndpointSlice"],
  /** Without these, some controllers' settings and routes are unknown. */
  controllers: ["Pod", ...WORKLOAD_KINDS, "IngressClassParameters", ...CUSTOM_ROUTING_KINDS],
  /** Read only where a proxy sidecar may run. */
  proxy: ["NetworkPolicy"],
} as const satisfies Record<string, readonly Kind[]>;
