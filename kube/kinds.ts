// The kinds that a plan is made from. The server watches them, and a command lists them once.
import { CUSTOM_ROUTING_KINDS, SUPPLEMENTARY_KINDS, WORKLOAD_KINDS, type Kind } from "../routing/index.js";

export const PLAN_KINDS = {
  /** Without these there is nothing to plan. */
  routes: ["Ingress", "Service"],
  /** Without these a plan may be reported, but nothing may be written. */
  policies: ["IngressClass", "Namespace", "EndpointSlice"],
  /** Without these, some controllers' settings and routes are unknown. */
  controllers: ["Pod", ...WORKLOAD_KINDS, "IngressClassParameters", ...CUSTOM_ROUTING_KINDS],
  /** Without these, neither overload nor gain can be told. */
  places: ["Node"],
  /** Without these, some routes are judged without their policies, links and autoscalers. No right to them is demanded. */
  supplements: SUPPLEMENTARY_KINDS,
  /** Read only where a proxy sidecar may run. */
  proxy: ["NetworkPolicy"],
  /** Read only where a sidecar may run, to size it. No route depends on them. */
  limits: ["LimitRange", "ResourceQuota"],
} as const satisfies Record<string, readonly Kind[]>;
