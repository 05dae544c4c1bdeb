// The parts of Kubernetes objects that nearhop reads, as they appear in JSON.
import { SERVICE_NAME_LABEL } from "./keys.js";

export type StringMap = Readonly<Record<string, string>>;

export interface ManagedFieldsEntry {
  manager?: string;
  fieldsV1?: {
    "f:metadata"?: { "f:annotations"?: Record<string, unknown> };
    "f:spec"?: Record<string, unknown>;
  };
}

export interface OwnerReference {
  apiVersion?: string;
  kind: string;
  name: string;
  uid?: string;
  controller?: boolean;
}

export interface Metadata {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  creationTimestamp?: string | null;
  deletionTimestamp?: string;
  labels?: StringMap;
  annotations?: StringMap;
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject<K extends string = string> {
  apiVersion?: string;
  kind: K;
  metadata: Metadata;
}

export interface IngressBackend {
  service?: { name: string; port?: { number?: number; name?: string } };
}

export interface IngressPath {
  path?: string;
  pathType?: string;
  backend: IngressBackend;
}

export interface Ingress extends KubeObject<"Ingress"> {
  spec?: {
    ingressClassName?: string;
    defaultBackend?: IngressBackend;
    tls?: { hosts?: string[] }[];
    rules?: { host?: string; http?: { paths?: IngressPath[] } }[];
  };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

export interface IngressClass extends KubeObject<"IngressClass"> {
  spec?: { controller?: string; parameters?: { kind?: string; name?: string; namespace?: string } };
}

/** Kong's class-wide settings. */
export interface IngressClassParameters extends KubeObject<"IngressClassParameters"> {
  spec?: { serviceUpstream?: boolean };
}

export interface ServicePort {
  name?: string;
  port: number;
  targetPort?: number | string;
  protocol?: string;
  appProtocol?: string;
}

export interface Service extends KubeObject<"Service"> {
  spec?: {
    type?: string;
    clusterIP?: string;
    ipFamilies?: string[];
    selector?: StringMap;
    ports?: ServicePort[];
    sessionAffinity?: string;
    internalTrafficPolicy?: string;
    externalTrafficPolicy?: string;
    trafficDistribution?: string;
    /** Removed in Kubernetes 1.22, but still found in manifest files. */
    topologyKeys?: string[];
  };
}

export interface Endpoint {
  addresses: string[];
  conditions?: { ready?: boolean; serving?: boolean; terminating?: boolean };
  nodeName?: string;
  zone?: string;
  hints?: { forZones?: { name: string }[]; forNodes?: { name: string }[] };
  targetRef?: { kind?: string; name?: string; namespace?: string };
}

export interface EndpointSlice extends KubeObject<"EndpointSlice"> {
  addressType?: string;
  endpoints?: Endpoint[] | null;
  ports?: { name?: string; port?: number; protocol?: string }[] | null;
}

export interface Container {
  name: string;
  image?: string;
  command?: string[];
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: { fieldRef?: { fieldPath: string } } }[];
  ports?: { name?: string; containerPort: number; hostPort?: number; protocol?: string }[];
}

export interface PodSpec {
  nodeName?: string;
  hostNetwork?: boolean;
  serviceAccountName?: string;
  os?: { name?: string };
  nodeSelector?: StringMap;
  containers?: Container[];
  initContainers?: Container[];
}

export interface Pod extends KubeObject<"Pod"> {
  spec?: PodSpec;
  status?: { phase?: string; podIP?: string };
}

export type WorkloadKind = "Deployment" | "DaemonSet" | "StatefulSet";

export interface Workload<K extends WorkloadKind = WorkloadKind> extends KubeObject<K> {
  spec?: { template?: { metadata?: Partial<Metadata>; spec?: PodSpec } };
}

export interface ConfigMap extends KubeObject<"ConfigMap"> {
  data?: StringMap;
}

export interface LabelSelector {
  matchLabels?: StringMap;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface NetworkPolicy extends KubeObject<"NetworkPolicy"> {
  spec?: {
    podSelector?: LabelSelector;
    ingress?: { ports?: { port?: number | string; endPort?: number; protocol?: string }[] }[];
  };
}

export type Node = KubeObject<"Node">;

export interface NamespacedName {
  namespace: string;
  name: string;
}

export function namespaceOf(object: KubeObject): string {
  return object.metadata.namespace ?? "";
}

export function annotationOf(object: KubeObject | undefined, key: string): string | undefined {
  return object?.metadata.annotations?.[key];
}

/** "Kind namespace/name": unique in a cluster, and readable in a message. */
export function identityOf(object: KubeObject): string {
  const { namespace, name } = object.metadata;
  return namespace ? `${object.kind} ${namespace}/${name}` : `${object.kind} ${name}`;
}

/** "namespace/name" of the Service that this is, or that this slice belongs to. */
export function serviceKeyOf(object: KubeObject): string | undefined {
  if (object.kind === "Service") return `${namespaceOf(object)}/${object.metadata.name}`;
  const name = object.kind === "EndpointSlice" ? object.metadata.labels?.[SERVICE_NAME_LABEL] : undefined;
  return name ? `${namespaceOf(object)}/${name}` : undefined;
}

export function distributionOf(object: KubeObject): string | undefined {
  return (object as Service).spec?.trafficDistribution;
}
