import { namespaceOf, type KubeObject, type NamespacedName } from "../objects/objects.js";
import { featuresOf, type Backend, type RouteKind } from "./route-kind.js";

export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
  port?: number;
}

export interface GatewayRoute<
  K extends "HTTPRoute" | "GRPCRoute" = "HTTPRoute" | "GRPCRoute",
> extends KubeObject<K> {
  spec?: {
    parentRefs?: Reference[];
    hostnames?: string[];
    rules?: { backendRefs?: Reference[]; sessionPersistence?: object; retry?: object }[];
  };
}

export interface Gateway extends KubeObject<"Gateway"> {
  spec?: { gatewayClassName?: string };
}

export interface GatewayClass extends KubeObject<"GatewayClass"> {
  spec?: { controllerName?: string };
}

export interface ReferenceGrant extends KubeObject<"ReferenceGrant"> {
  spec?: {
    from?: { kind?: string; namespace?: string }[];
    to?: { group?: string; kind?: string; name?: string }[];
  };
}

export function isGatewayRoute(object: KubeObject): object is GatewayRoute {
  return object.kind === "HTTPRoute" || object.kind === "GRPCRoute";
}

export function gatewaysOf(route: GatewayRoute): NamespacedName[] {
  return (route.spec?.parentRefs ?? [])
    .filter(({ kind = "Gateway" }) => kind === "Gateway")
    .map(({ namespace = namespaceOf(route), name }) => ({ namespace, name }));
}

export function allows({ spec }: ReferenceGrant, route: GatewayRoute, { service }: Backend): boolean {
  return (
    (spec?.from ?? []).some(
      ({ kind, namespace }) => kind === route.kind && namespace === namespaceOf(route),
    ) &&
    (spec?.to ?? []).some(
      ({ group, kind, name }) => !group && kind === "Service" && (name ?? service) === service,
    )
  );
}

/** A route attached only to Services belongs to a mesh, and carries no ingress traffic. */
function isForMesh({ spec }: GatewayRoute): boolean {
  return (
    spec?.parentRefs !== undefined &&
    spec.parentRefs.length > 0 &&
    spec.parentRefs.every(({ kind }) => kind === "Service")
  );
}

export const gatewayRoute: RouteKind<GatewayRoute> = {
  backends: (route) =>
    (isForMesh(route) ? [] : (route.spec?.rules ?? [])).flatMap(
      ({ backendRefs = [], sessionPersistence, retry }) => {
        const features = featuresOf(
          [sessionPersistence, { code: "sticky-sessions", field: "sessionPersistence" }],
          [retry, { code: "tuned-balancing", field: "retry" }],
          [route.kind === "GRPCRoute", { code: "long-lived-connections", field: "gRPC" }],
        );
        return backendRefs
          .filter(({ group, kind = "Service" }) => !group && kind === "Service")
          .map(({ namespace = namespaceOf(route), name, port = 0 }) => ({
            namespace,
            service: name,
            port,
            isDefault: false,
            features,
          }));
      },
    ),
  whyNoBackends: (route) =>
    isForMesh(route) ? "It is attached only to Services, so it belongs to a mesh." : undefined,
  hosts: (route) => (isForMesh(route) ? [] : route.spec?.hostnames?.length ? route.spec.hostnames : [""]),
};
