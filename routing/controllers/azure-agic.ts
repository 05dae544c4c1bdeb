import type { Controller } from "./controller.js";
import { OUTSIDE_CLUSTER } from "./shared/load-balancer.js";

export const azureAgic: Controller = {
  id: "azure-agic",
  classSelector: {
    controllerName: "azure/application-gateway",
    names: ["azure/application-gateway", "azure-application-gateway"],
    precedence: "annotation",
  },
  prefixes: ["appgw.ingress.kubernetes.io/"],
  outOfReach: OUTSIDE_CLUSTER,
};
