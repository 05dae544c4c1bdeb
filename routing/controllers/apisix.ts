import type { Controller } from "./controller.js";
import { hasImage } from "./images.js";

export const apisix: Controller = {
  id: "apisix",
  gateway: { controllerName: "apisix.apache.org/apisix-ingress-controller", usualClass: "apisix" },
  classSelector: {
    controllerName: "apisix.apache.org/apisix-ingress-controller",
    names: ["apisix"],
    precedence: "field",
  },
  isDataPlane: hasImage(/(^|\/)apache\/apisix$/),
  unreadRules: "its own routes and global rules",
  prefixes: ["k8s.apisix.apache.org/"],
  ownSetting: "resolveGranularity: service, on an ApisixRoute in place of the Ingress",
};
