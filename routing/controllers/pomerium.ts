import { annotationOf } from "../objects/objects.js";
import { isExternalName } from "../objects/services.js";
import type { Controller } from "./controller.js";
import { isOlderThan } from "./releases.js";
import { effectOfDnsName } from "./shared/dns-name.js";

const KEY = "ingress.pomerium.io/service_proxy_upstream";

export const pomerium: Controller = {
  id: "pomerium",
  classSelector: {
    controllerName: "pomerium.io/ingress-controller",
    names: ["pomerium"],
    precedence: "field",
    classlessAsDefault: true,
  },
  namespaceFlags: { names: "namespaces" },
  image: /(^|\/)pomerium\/ingress-controller$/,
  unreadRules: "its global settings",
  prefixes: ["ingress.pomerium.io/"],
  dialsService: ({ object, settings }) =>
    annotationOf(object, KEY)?.toLowerCase() === "true" && !isOlderThan(settings.version, "0.16.1")
      ? KEY
      : undefined,
  dialsName: ({ service }) => !isExternalName(service),
  effectOf: (problem, route) =>
    problem === "external-name" ? "dials-pods" : effectOfDnsName(problem, route),
  ownSetting: `${KEY}: "true" on the Ingress`,
};
