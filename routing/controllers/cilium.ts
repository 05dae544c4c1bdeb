import type { Controller } from "./controller.js";

export const cilium: Controller = {
  id: "cilium",
  gateway: { controllerName: "io.cilium/gateway-controller", usualClass: "cilium" },
  classSelector: {
    controllerName: "cilium.io/ingress-controller",
    names: ["cilium"],
    precedence: "annotation",
  },
  prefixes: ["ingress.cilium.io/"],
  outOfReach: "Cilium's agent hands pod addresses to a shared Envoy on the host network.",
};
