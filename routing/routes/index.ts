import { groupBy } from "../../util/collections.js";
import type { Ingress, KubeObject } from "../objects/objects.js";
import { gatewayRoute, type GatewayRoute } from "./gateway.js";
import { httpProxy, type HTTPProxy } from "./http-proxy.js";
import { ingressRoute, type IngressRoute } from "./ingress-route.js";
import { ingress } from "./ingress.js";
import type { Backend, RouteKind } from "./route-kind.js";
import { virtualServer, type VirtualServer } from "./virtual-server.js";

export type { Backend };

const READERS = {
  Ingress: ingress,
  HTTPRoute: gatewayRoute,
  GRPCRoute: gatewayRoute,
  IngressRoute: ingressRoute,
  VirtualServer: virtualServer,
  VirtualServerRoute: virtualServer,
  HTTPProxy: httpProxy,
};

/** An object that sends requests to Services. */
export type RouteObject =
  | Ingress
  | GatewayRoute<"HTTPRoute">
  | GatewayRoute<"GRPCRoute">
  | IngressRoute
  | VirtualServer<"VirtualServer">
  | VirtualServer<"VirtualServerRoute">
  | HTTPProxy;

export const ROUTE_KINDS = Object.keys(READERS) as RouteObject["kind"][];

/** The kinds, besides Ingress, that it takes to know every route. A cluster may lack any of them. */
export const CUSTOM_ROUTING_KINDS = [
  ...ROUTE_KINDS.filter((kind) => kind !== "Ingress"),
  "Gateway",
  "GatewayClass",
  "ReferenceGrant",
] as const;

export function isRouteObject(object: KubeObject): object is RouteObject {
  return Object.hasOwn(READERS, object.kind);
}

function readerOf({ kind }: RouteObject): RouteKind<RouteObject> {
  return READERS[kind];
}

/** Its distinct Services and ports. One that is named twice has the features of both, and is switched only if both are. */
export function backendsOf(object: RouteObject): Backend[] {
  const backends = readerOf(object).backends(object);
  if (backends.length < 2) return backends;
  return [
    ...groupBy(backends, ({ namespace, service, port }) => `${namespace}/${service}:${port}`).values(),
  ].map((alike) => alike.reduce(merged));
}

function merged(first: Backend, other: Backend): Backend {
  return {
    ...first,
    features: first.features && [...first.features, ...(other.features ?? [])],
    isSwitched: other.isSwitched === false ? false : first.isSwitched && other.isSwitched,
    isPartlySwitched: first.isPartlySwitched || first.isSwitched || other.isSwitched,
  };
}

/** For an object without backends. */
export function whyRouteless(object: RouteObject): string {
  return readerOf(object).whyNoBackends?.(object) ?? "It names no Service.";
}

/** "" stands for a rule that could match any host. */
export function hostsOf(object: RouteObject): string[] {
  return [...new Set(readerOf(object).hosts(object))];
}
