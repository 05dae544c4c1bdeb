import type { Kind } from "../routing/objects/kinds.js";

/** Where the API serves a kind. */
export interface Resource {
  apiVersion: string;
  plural: string;
  namespaced: boolean;
  /** Defined by a CRD, so a cluster may lack it. */
  custom?: true;
}

const custom = (apiVersion: string, plural: string): Resource => ({
  apiVersion,
  plural,
  namespaced: true,
  custom: true,
});
const GATEWAY_API = "gateway.networking.k8s.io/v1";

export const RESOURCES: Readonly<Record<Kind, Resource>> = {
  ConfigMap: { apiVersion: "v1", plural: "configmaps", namespaced: true },
  DaemonSet: { apiVersion: "apps/v1", plural: "daemonsets", namespaced: true },
  Deployment: { apiVersion: "apps/v1", plural: "deployments", namespaced: true },
  EndpointSlice: { apiVersion: "discovery.k8s.io/v1", plural: "endpointslices", namespaced: true },
  Gateway: custom(GATEWAY_API, "gateways"),
  GatewayClass: { ...custom(GATEWAY_API, "gatewayclasses"), namespaced: false },
  GRPCRoute: custom(GATEWAY_API, "grpcroutes"),
  HTTPProxy: custom("projectcontour.io/v1", "httpproxies"),
  HTTPRoute: custom(GATEWAY_API, "httproutes"),
  Ingress: { apiVersion: "networking.k8s.io/v1", plural: "ingresses", namespaced: true },
  IngressClass: { apiVersion: "networking.k8s.io/v1", plural: "ingressclasses", namespaced: false },
  IngressClassParameters: custom("configuration.konghq.com/v1alpha1", "ingressclassparameterses"),
  IngressRoute: custom("traefik.io/v1alpha1", "ingressroutes"),
  Namespace: { apiVersion: "v1", plural: "namespaces", namespaced: false },
  NetworkPolicy: { apiVersion: "networking.k8s.io/v1", plural: "networkpolicies", namespaced: true },
  Node: { apiVersion: "v1", plural: "nodes", namespaced: false },
  Pod: { apiVersion: "v1", plural: "pods", namespaced: true },
  ReferenceGrant: custom(`${GATEWAY_API}beta1`, "referencegrants"),
  Service: { apiVersion: "v1", plural: "services", namespaced: true },
  StatefulSet: { apiVersion: "apps/v1", plural: "statefulsets", namespaced: true },
  VirtualServer: custom("k8s.nginx.org/v1", "virtualservers"),
  VirtualServerRoute: custom("k8s.nginx.org/v1", "virtualserverroutes"),
};

/** The URL path of a collection, or of one object when `name` is given. */
export function pathOf(resource: Resource, namespace?: string, name?: string): string {
  const root = resource.apiVersion === "v1" ? "/api/v1" : `/apis/${resource.apiVersion}`;
  const scope = resource.namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `${root}${scope}/${resource.plural}${name === undefined ? "" : `/${encodeURIComponent(name)}`}`;
}
