import type { Controller } from "./controller.js";

export const higress: Controller = {
  id: "higress",
  classSelector: {
    controllerName: "higress.io/higress-controller",
    names: ["higress"],
    precedence: "annotation",
  },
  isDataPlane: ({ name }) => name === "higress-gateway",
  unreadRules: "plugins",
  prefixes: ["higress.io/"],
};
