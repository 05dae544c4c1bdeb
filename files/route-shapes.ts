// The types of routing/route-kinds/ as checks.
import type { ObjectOfKind } from "../routing/objects/kinds.js";
import type { GatewayRoute, Reference } from "../routing/routes/gateway.js";
import type { HttpProxyRoute } from "../routing/routes/http-proxy.js";
import type { IngressRouteService } from "../routing/routes/ingress-route.js";
import type { VirtualServer, VirtualServerUpstream } from "../routing/routes/virtual-server.js";
import type { CUSTOM_ROUTING_KINDS } from "../routing/routes/index.js";
import {
  anyMapping,
  boolean,
  fields,
  integer,
  integerOrName,
  listOf,
  name,
  required,
  string,
  type Shape,
} from "./shape.js";

/** An object without the fields that every kind has. */
export type Body<T> = Omit<T, "apiVersion" | "kind" | "metadata">;

const references = listOf(
  fields<Reference>({ group: string, kind: string, namespace: name, name: required(name), port: integer }),
);

const gatewayRoute = fields<Body<GatewayRoute>>({
  spec: fields({
    parentRefs: references,
    hostnames: listOf(string),
    rules: listOf(fields({ backendRefs: references, sessionPersistence: anyMapping, retry: anyMapping })),
  }),
});

const ingressRouteService = fields<IngressRouteService>({
  kind: string,
  namespace: name,
  name: required(name),
  port: integerOrName,
  nativeLB: boolean,
  scheme: string,
  strategy: string,
  sticky: anyMapping,
  passiveHealthCheck: anyMapping,
});

const upstream = fields<VirtualServerUpstream>({
  service: required(name),
  port: integer,
  type: string,
  subselector: anyMapping,
  sessionCookie: fields({ enable: boolean }),
  backup: string,
  "use-cluster-ip": boolean,
  "lb-method": string,
  "max-conns": integer,
  "next-upstream-tries": integer,
  "max-fails": integer,
  "slow-start": string,
  healthCheck: fields({ enable: boolean }),
});

const virtualServer = fields<Body<VirtualServer>>({
  spec: fields({ ingressClassName: name, host: string, upstreams: listOf(upstream) }),
});

const httpProxyRoute = fields<HttpProxyRoute>({
  services: listOf(fields({ name: required(name), port: integer, protocol: string })),
  loadBalancerPolicy: fields({ strategy: string }),
});

export const ROUTE_SHAPES: {
  readonly [K in (typeof CUSTOM_ROUTING_KINDS)[number]]: Shape<Body<ObjectOfKind[K]>>;
} = {
  Gateway: fields({ spec: fields({ gatewayClassName: name }) }),
  GatewayClass: fields({ spec: fields({ controllerName: name }) }),
  GRPCRoute: gatewayRoute,
  HTTPProxy: fields({
    spec: fields({
      ingressClassName: name,
      virtualhost: fields({ fqdn: string }),
      routes: listOf(httpProxyRoute),
      tcpproxy: httpProxyRoute,
    }),
  }),
  HTTPRoute: gatewayRoute,
  IngressRoute: fields({
    spec: fields({
      ingressClassName: name,
      routes: listOf(fields({ match: string, services: listOf(ingressRouteService) })),
    }),
  }),
  ReferenceGrant: fields({
    spec: fields({
      from: listOf(fields({ kind: string, namespace: name })),
      to: listOf(fields({ group: string, kind: string, name })),
    }),
  }),
  VirtualServer: virtualServer,
  VirtualServerRoute: virtualServer,
};
