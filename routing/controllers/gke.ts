import type { Controller } from "./controller.js";
import { OUTSIDE_CLUSTER } from "./shared/load-balancer.js";

export const gke: Controller = {
  id: "gke",
  gateway: { controllerName: "networking.gke.io/gateway", usualClass: "gke-l7-global-external-managed" },
  classSelector: { names: ["gce", "gce-internal", "gce-regional-external"], precedence: "annotation-only" },
  prefixes: ["networking.gke.io/", "kubernetes.io/ingress."],
  outOfReach: OUTSIDE_CLUSTER,
};
