import type { Controller } from "./controller.js";

export const emissary: Controller = {
  id: "emissary",
  classSelector: {
    controllerName: "getambassador.io/ingress-controller",
    names: ["ambassador"],
    precedence: "either",
  },
  prefixes: ["getambassador.io/"],
  dialsName: () => true,
  dialsService: () => "its default resolver",
};
