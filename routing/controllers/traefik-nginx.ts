import { goBoolean } from "../objects/arguments.js";
import { annotationOf, identityOf, namespaceOf, type KubeObject } from "../objects/objects.js";
import { isAmong, type Releases } from "../objects/releases.js";
import type { RouteObject } from "../routes/index.js";
import { findHazards, lookupIn, readSwitch, SERVICE_UPSTREAM_PATTERN } from "./annotations.js";
import type { Controller, RouteContext, SwitchSetting } from "./controller.js";
import { CANARY_INHERITANCE, mainsOf, NGINX_HAZARDS, NGINX_PREFIX } from "./nginx-annotations.js";
import { NGINX_PROVIDER, TRAEFIK_PROCESS } from "./traefik.js";

const NGINX_KEY = `${NGINX_PREFIX}service-upstream`;

const switchOn = (object: KubeObject): SwitchSetting | undefined =>
  readSwitch(object, [NGINX_KEY], (value) => value.toLowerCase() === "true");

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
  needsIngressClass: "if-it-has-any",
  namespaceFlags: {
    names: `${NGINX_PROVIDER}.watchNamespace`,
    selector: `${NGINX_PROVIDER}.watchNamespaceSelector`,
  },
  prefixes: [NGINX_PREFIX],
  switch: {
    on: "Ingress",
    key: () => NGINX_KEY,
    keyPattern: SERVICE_UPSTREAM_PATTERN,
    since: "3.5.0",
    read: ({ object }) => switchOn(object),
    obstacle(route) {
      const main = mainOf(route);
      return main && `Traefik reads a canary's ${NGINX_KEY} from its main, ${identityOf(main)}.`;
    },
    leaderOf: mainOf,
    // Some releases share upstreams and some do not, so siblings are switched together and none decides alone.
    upstream: { key: ({ backend }) => backend.port, owner: () => undefined },
  },
  inheritance: CANARY_INHERITANCE,
  skipsUpstream(route) {
    const main = mainOf(route);
    return main && switchOn(main)?.state === "on" ? `${NGINX_KEY} on ${identityOf(main)}` : undefined;
  },
  hazards: (route) => findHazards(NGINX_HAZARDS, lookupIn([mainOf(route) ?? route.object], [NGINX_PREFIX])),
  podChecks: ({ object }) =>
    annotationOf(object, `${NGINX_PREFIX}proxy-next-upstream`) === "off"
      ? undefined
      : { message: "Behind the ClusterIP, Traefik cannot pick another pod to retry a request on." },
};

// Traefik's ingress-nginx provider builds a canary's backend from the main Ingress's annotations alone, the switch included.

const HAS_CANARIES: Releases = {
  since: "3.7.0",
  source: "traefik/traefik pkg/provider/kubernetes/ingress-nginx/build.go",
};

function mainOf(route: RouteContext): RouteObject | undefined {
  if (!isAmong(route.settings.version, HAS_CANARIES)) return undefined;
  return mainsOf(route, NGINX_PREFIX).find(({ object }) => namespaceOf(object) === namespaceOf(route.object))
    ?.object;
}
