import type { Controller } from "./controller.js";

export const emissary: Controller = {
  id: "emissary",
  classSelector: {
    controllerName: "getambassador.io/ingress-controller",
    names: ["ambassador"],
    precedence: "either",
  },
  unreadRules: "Filters and its Module",
  prefixes: ["getambassador.io/"],
  dialsName: () => true,
  dialsService: () => "its default resolver",
};
