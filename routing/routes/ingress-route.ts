import * as v from "valibot";
import type { ObjectFrom } from "../objects/objects.js";
import { fields, name, string } from "../objects/schema.js";
import type { RouteKind } from "./route-kind.js";
import {
  backendsBehind,
  ENTRY,
  namesTraefikService,
  TRAEFIK_API,
  traefikServiceOf,
  type Entry,
  type TraefikServices,
} from "./traefik-service.js";

const SCHEMA = fields({
  spec: fields({
    ingressClassName: name,
    routes: v.array(
      fields({ match: string, middlewares: v.array(fields({ name })), services: v.array(ENTRY) }),
    ),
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

function entriesOf({ spec }: IngressRoute): Entry[] {
  return (spec?.routes ?? []).flatMap(({ services = [] }) => services);
}

export function hasTraefikService(route: IngressRoute): boolean {
  return entriesOf(route).some(namesTraefikService);
}

function whyNoBackends(route: IngressRoute, view?: TraefikServices): string | undefined {
  const entries = entriesOf(route);
  const named = entries.filter(namesTraefikService);
  const missing = named.find((entry) => !view || !traefikServiceOf(entry, route, view));
  if (missing) return `The TraefikService ${missing.name} was not found.`;
  if (named.length > 0) return "Its TraefikServices lead to no Service.";
  return entries.length > 0 ? "It names only Traefik's own services, which are not followed." : undefined;
}

export const ingressRoute: RouteKind<IngressRoute, TraefikServices> = {
  ...TRAEFIK_API,
  plural: "ingressroutes",
  schema: SCHEMA,
  backends: (route, view) => backendsBehind(route, entriesOf(route), view),
  whyNoBackends,
  hosts: ({ spec }) => (spec?.routes ?? []).flatMap(({ match = "" }) => hostsIn(match)),
  clientRules({ spec: { routes = [] } = {} }) {
    if (routes.some(({ middlewares }) => middlewares?.length)) return "a middleware";
    return routes.some(({ match = "" }) => /ClientIP|X-Real-IP|X-Forwarded-For/i.test(match))
      ? "a match"
      : undefined;
  },
};
