import type { Controller } from "./controller.js";

export const openshiftRouter: Controller = {
  id: "openshift-router",
  classSelector: {
    controllerName: "openshift.io/ingress-to-route",
    names: ["openshift-default"],
    precedence: "field",
  },
  unreadRules: "Routes",
  prefixes: ["haproxy.router.openshift.io/", "route.openshift.io/"],
};
