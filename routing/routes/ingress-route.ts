import { namespaceOf, type KubeObject } from "../objects/objects.js";
import { featuresOf, type RouteKind } from "./route-kind.js";

export interface IngressRouteService {
  kind?: string;
  namespace?: string;
  name: string;
  port?: number | string;
  nativeLB?: boolean;
  scheme?: string;
  strategy?: string;
  sticky?: object;
  passiveHealthCheck?: object;
}

/** Traefik's own kind. */
export interface IngressRoute extends KubeObject<"IngressRoute"> {
  spec?: { ingressClassName?: string; routes?: { match?: string; services?: IngressRouteService[] }[] };
}

/** A rule is tied to hosts only if each of its alternatives starts with one. Anything cleverer may match any host. */
function hostsIn(rule: string): string[] {
  const hosts = rule
    .split("||")
    .map((alternative) => /^\s*Host\(`([^`]+)`\)\s*(&&|$)/.exec(alternative)?.[1]?.toLowerCase());
  return hosts.every((host) => host !== undefined) ? hosts : [""];
}

export const ingressRoute: RouteKind<IngressRoute> = {
  backends: (route) =>
    (route.spec?.routes ?? [])
      .flatMap(({ services = [] }) => services)
      .filter(({ kind = "Service", name }) => kind === "Service" && !name.includes("@"))
      .map(
        ({
          namespace = namespaceOf(route),
          name,
          port = 0,
          nativeLB,
          scheme,
          strategy,
          sticky,
          passiveHealthCheck,
        }) => ({
          namespace,
          service: name,
          port,
          isDefault: false,
          isSwitched: nativeLB,
          features: featuresOf(
            [sticky, { code: "sticky-sessions", field: "sticky" }],
            [strategy === "hrw", { code: "sticky-sessions", field: "strategy: hrw" }],
            [strategy === "p2c" || strategy === "leasttime", { code: "tuned-balancing", field: "strategy" }],
            [passiveHealthCheck, { code: "tuned-balancing", field: "passiveHealthCheck" }],
            [scheme === "h2c", { code: "long-lived-connections", field: "scheme: h2c" }],
          ),
        }),
      ),
  whyNoBackends: ({ spec }) =>
    spec?.routes?.some(({ services }) => services?.length)
      ? "It names only Traefik's own services, which are not followed."
      : undefined,
  hosts: ({ spec }) => (spec?.routes ?? []).flatMap(({ match = "" }) => hostsIn(match)),
};
