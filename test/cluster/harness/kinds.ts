import type * as k8s from "@kubernetes/client-node";

/** Of a kind that a chart defines. */
type Custom = k8s.KubernetesObject & { spec?: object };

export interface Kinds {
  BackendTrafficPolicy: Custom;
  ClusterRole: k8s.V1ClusterRole;
  ClusterRoleBinding: k8s.V1ClusterRoleBinding;
  ConfigMap: k8s.V1ConfigMap;
  DaemonSet: k8s.V1DaemonSet;
  Deployment: k8s.V1Deployment;
  EndpointSlice: k8s.V1EndpointSlice;
  EnvoyProxy: Custom;
  Event: k8s.CoreV1Event;
  Gateway: Custom;
  GatewayClass: Custom;
  HTTPProxy: Custom;
  HTTPRoute: Custom;
  Ingress: k8s.V1Ingress;
  IngressClass: k8s.V1IngressClass;
  Lease: k8s.V1Lease;
  MutatingWebhookConfiguration: k8s.V1MutatingWebhookConfiguration;
  Namespace: k8s.V1Namespace;
  Node: k8s.V1Node;
  Pod: k8s.V1Pod;
  Role: k8s.V1Role;
  RoleBinding: k8s.V1RoleBinding;
  Secret: k8s.V1Secret;
  Service: k8s.V1Service;
  ServiceAccount: k8s.V1ServiceAccount;
}
export type Kind = keyof Kinds;

/** An object that is ready to be written. */
export type Manifest<K extends Kind = Kind> = K extends Kind
  ? Kinds[K] & { apiVersion: string; kind: K; metadata: { name: string } }
  : never;

const RBAC = "rbac.authorization.k8s.io/v1";
const GATEWAY = "gateway.networking.k8s.io/v1";
const ENVOY_GATEWAY = "gateway.envoyproxy.io/v1alpha1";
const API_VERSIONS: Record<Kind, string> = {
  BackendTrafficPolicy: ENVOY_GATEWAY,
  ClusterRole: RBAC,
  ClusterRoleBinding: RBAC,
  ConfigMap: "v1",
  DaemonSet: "apps/v1",
  Deployment: "apps/v1",
  EndpointSlice: "discovery.k8s.io/v1",
  EnvoyProxy: ENVOY_GATEWAY,
  Event: "v1",
  Gateway: GATEWAY,
  GatewayClass: GATEWAY,
  HTTPProxy: "projectcontour.io/v1",
  HTTPRoute: GATEWAY,
  Ingress: "networking.k8s.io/v1",
  IngressClass: "networking.k8s.io/v1",
  Lease: "coordination.k8s.io/v1",
  MutatingWebhookConfiguration: "admissionregistration.k8s.io/v1",
  Namespace: "v1",
  Node: "v1",
  Pod: "v1",
  Role: RBAC,
  RoleBinding: RBAC,
  Secret: "v1",
  Service: "v1",
  ServiceAccount: "v1",
};

/** Splits `namespace/name`, or the bare name of a cluster-scoped object. */
export function parseKey(key: string): { name: string; namespace?: string } {
  const [first = "", second] = key.split("/");
  return second === undefined ? { name: first } : { namespace: first, name: second };
}

export function keyOf({ metadata }: { metadata?: k8s.V1ObjectMeta }): string {
  return [metadata?.namespace, metadata?.name].filter(Boolean).join("/");
}

export function manifest<K extends Kind>(kind: K, key: string, fields?: Partial<Kinds[K]>): Manifest<K> {
  const metadata = { ...fields?.metadata, ...parseKey(key) };
  return { apiVersion: API_VERSIONS[kind], kind, ...fields, metadata } as Manifest<K>;
}

export function pluralOf(kind: string): string {
  return `${kind
    .toLowerCase()
    .replace(/s$/, "se")
    .replace(/(?<!a)y$/, "ie")}s`;
}

export function collectionPath(kind: Kind, namespace?: string): string {
  const version = API_VERSIONS[kind];
  return `/${version === "v1" ? "api" : "apis"}/${version}${namespace ? `/namespaces/${namespace}` : ""}/${pluralOf(kind)}`;
}

export function objectPath(kind: Kind, key: string): string {
  const { namespace, name } = parseKey(key);
  return `${collectionPath(kind, namespace)}/${name}`;
}
