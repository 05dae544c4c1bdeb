import { findPort, targetOf } from "../objects/services.js";
import { findHazards, isHttp2, lookupIn, readSwitch, type HazardRule } from "./annotations.js";
import type { Controller, Effect, RouteContext } from "./controller.js";
import { hasImage, isOlderThan } from "./images.js";

const KEY = "ingress.kubernetes.io/service-upstream";
const PREFIXES = ["konghq.com/"];

// An upstream policy may hash, pin or only check health. nearhop does not read it, and assumes the most.
const HAZARDS: readonly HazardRule[] = [
  { code: "sticky-sessions", names: ["upstream-policy", "override"] },
  { code: "tuned-balancing", names: ["retries"] },
  { code: "long-lived-connections", names: ["protocol"], when: isHttp2 },
];

/** For a controller that dials the Service's DNS name: without a ClusterIP, that reaches pods on the Service port. */
export function effectOfDnsName(problem: string, { service, backend }: RouteContext): Effect {
  const port = findPort(service, backend.port);
  if (!port) return problem === "external-name" ? "dials-pods" : "fails";
  return typeof targetOf(port) === "number" && targetOf(port) !== port.port ? "fails" : "dials-pods";
}

export const kong: Controller = {
  id: "kong",
  classSelector: {
    controllerName: "ingress-controllers.konghq.com/kong",
    names: ["kong"],
    precedence: "annotation",
    classlessAsDefault: true,
  },
  classSelectorFor: (flags) => ({ names: [flags.text("ingress-class") ?? "kong"], field: "name" }),
  image: /(^|\/)kong\/kubernetes-ingress-controller$/,
  isDataPlane: hasImage(/(^|\/)kong(-gateway)?$/),
  gateway: { controllerName: "konghq.com/kic-gateway-controller", usualClass: "kong" },
  variablePrefix: "CONTROLLER_",
  prefixes: PREFIXES,
  switch: {
    on: "Service",
    key: () => KEY,
    since: "0.6.0",
    read: ({ service }) => readSwitch(service, [KEY], (value) => value === "true"),
    defaultWins: true,
  },
  dialsService: ({ settings }) =>
    settings.classParameters?.spec?.serviceUpstream && !isOlderThan(settings.version, "2.4.0")
      ? "serviceUpstream in its IngressClassParameters"
      : undefined,
  effectOf: effectOfDnsName,
  hazards: ({ service }) => findHazards(HAZARDS, lookupIn([service], PREFIXES)),
  pooling: { remedy: () => "Lower Kong's upstream_keepalive_max_requests from its default of 10000." },
};
