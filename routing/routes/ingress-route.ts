import * as v from "valibot";
import { namespaceOf, type ObjectFrom } from "../objects/objects.js";
import { anyMapping, boolean, fields, integerOrName, name, string } from "../objects/schema.js";
import { featuresOf, type RouteKind } from "./route-kind.js";

const SERVICE = fields(
  {
    kind: string,
    namespace: name,
    name,
    port: integerOrName,
    nativeLB: boolean,
    scheme: string,
    strategy: string,
    sticky: anyMapping,
    passiveHealthCheck: anyMapping,
  },
  ["name"],
);

const SCHEMA = fields({
  spec: fields({
    ingressClassName: name,
    routes: v.array(fields({ match: string, services: v.array(SERVICE) })),
  }),
});

/** Traefik's own kind. */
export type IngressRoute = ObjectFrom<"IngressRoute", typeof SCHEMA>;

/** A rule is tied to hosts only if each of its alternatives starts with one. Anything cleverer may match any host. */
function hostsIn(rule: string): string[] {
  const hosts = rule
    .split("||")
    .map((alternative) => /^\s*Host\(`([^`]+)`\)\s*(&&|$)/.exec(alternative)?.[1]?.toLowerCase());
  return hosts.every((host) => host !== undefined) ? hosts : [""];
}

export const ingressRoute: RouteKind<IngressRoute> = {
  apiVersion: "traefik.io/v1alpha1",
  otherApiVersions: ["traefik.containo.us/v1alpha1"],
  plural: "ingressroutes",
  namespaced: true,
  custom: true,
  schema: SCHEMA,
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
