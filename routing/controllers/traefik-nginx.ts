import { annotationOf } from "../objects/objects.js";
import { readSwitch, SERVICE_UPSTREAM_PATTERN } from "./annotations.js";
import type { Controller } from "./controller.js";
import { goBoolean } from "./flags.js";
import { CANARY_INHERITANCE } from "./shared/nginx-canary.js";
import { NGINX_PREFIX } from "./shared/nginx.js";
import { canaryObstacle, hazardsWithCanaries, switchOfMain } from "./shared/traefik-canary.js";
import { NGINX_PROVIDER, TRAEFIK_PROCESS } from "./shared/traefik-process.js";

const KEY = `${NGINX_PREFIX}service-upstream`;

/** Traefik's provider that serves Ingresses written for ingress-nginx. */
export const traefikNginx: Controller = {
  ...TRAEFIK_PROCESS,
  id: "traefik-nginx",
  classSelector: { controllerName: "k8s.io/ingress-nginx", names: ["nginx"], precedence: "field" },
  classSelectorFor(flags) {
    if (!flags.mentions(NGINX_PROVIDER) || goBoolean(flags.text(NGINX_PROVIDER)) === false) return null;
    return {
      controllerName: flags.text(`${NGINX_PROVIDER}.controllerClass`) ?? "k8s.io/ingress-nginx",
      names: [flags.text(`${NGINX_PROVIDER}.ingressClass`) ?? "nginx"],
      field: flags.isOn(`${NGINX_PROVIDER}.ingressClassByName`) ? "either" : "controller",
      classless: flags.isOn(`${NGINX_PROVIDER}.watchIngressWithoutClass`),
    };
  },
  namespaceFlags: {
    names: `${NGINX_PROVIDER}.watchNamespace`,
    selector: `${NGINX_PROVIDER}.watchNamespaceSelector`,
  },
  prefixes: [NGINX_PREFIX],
  switch: {
    on: "Ingress",
    key: () => KEY,
    keyPattern: SERVICE_UPSTREAM_PATTERN,
    since: "3.5.0",
    read: ({ object }) => readSwitch(object, [KEY], (value) => value.toLowerCase() === "true"),
    obstacle: canaryObstacle,
    // Some releases share upstreams and some do not, so siblings are switched together and none decides alone.
    upstream: { key: ({ backend }) => backend.port, owner: () => undefined },
  },
  effectOf: (problem) => (problem === "external-name" ? "dials-pods" : "fails"),
  inheritance: CANARY_INHERITANCE,
  skipsUpstream: switchOfMain,
  hazards: hazardsWithCanaries,
  podChecks: ({ object }) =>
    annotationOf(object, `${NGINX_PREFIX}proxy-next-upstream`) === "off"
      ? undefined
      : { message: "Behind the ClusterIP, Traefik cannot pick another pod to retry a request on." },
};
