// A cache of whole objects would be many times larger than what the rules read.
import { podSpecOf, processesOf } from "../routing/discovery/controller-pods.js";
import { LAST_APPLIED, MANAGED } from "../routing/objects/keys.js";
import { shortLastApplied } from "../routing/plan/last-applied.js";
import type { KnownObject } from "../routing/objects/kinds.js";
import type {
  Container,
  EndpointSlice,
  ManagedFieldsEntry,
  Metadata,
  Pod,
  PodSpec,
  Service,
  StringMap,
  Workload,
} from "../routing/objects/objects.js";
import { serviceProxyIn } from "../routing/discovery/service-proxy.js";
import { concernsSidecar, isNearhopServer } from "../routing/plan/sidecars/status.js";

/** Returns what is to be kept of an object, or undefined if it is of no interest. */
export type Trimmer = (object: KnownObject) => KnownObject | undefined;

export const trim: Trimmer = (object) => {
  switch (object.kind) {
    case "Service":
      return { kind: object.kind, metadata: editableMetadata(object.metadata), spec: serviceSpec(object) };
    case "Ingress":
      return { ...object, metadata: editableMetadata(object.metadata) };
    case "EndpointSlice":
      return trimSlice(object);
    case "Pod":
      return trimPod(object);
    case "Deployment":
    case "DaemonSet":
    case "StatefulSet":
      return trimWorkload(object);
    case "Node":
      return { kind: object.kind, metadata: { name: object.metadata.name, labels: object.metadata.labels } };
    default:
      return Object.assign({}, object, { metadata: commonMetadata(object.metadata), status: undefined });
  }
};

/** Without a resourceVersion, so that an update to what is trimmed away is no change at all. */
function commonMetadata({ name, namespace, uid, creationTimestamp, annotations }: Metadata): Metadata {
  return { name, namespace, uid, creationTimestamp, annotations: withoutLastApplied(annotations) };
}

function withoutLastApplied(annotations: StringMap | undefined): StringMap | undefined {
  if (annotations?.[LAST_APPLIED] === undefined) return annotations;
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => key !== LAST_APPLIED));
}

function editableMetadata(metadata: Metadata): Metadata {
  const isMarked = metadata.annotations?.[MANAGED] !== undefined;
  const applied = shortLastApplied({ kind: "", metadata });
  return Object.assign(commonMetadata(metadata), {
    ...(applied && { annotations: { ...metadata.annotations, [LAST_APPLIED]: applied } }),
    resourceVersion: metadata.resourceVersion,
    managedFields: isMarked ? metadata.managedFields?.flatMap(claimsOnEdits) : undefined,
  });
}

function claimsOnEdits({ manager, fieldsV1 }: ManagedFieldsEntry): ManagedFieldsEntry[] {
  const annotations = fieldsV1?.["f:metadata"]?.["f:annotations"];
  const distribution = fieldsV1?.["f:spec"]?.["f:trafficDistribution"];
  if (!annotations && !distribution) return [];
  const claims = {
    "f:metadata": { "f:annotations": annotations },
    "f:spec": { "f:trafficDistribution": distribution },
  };
  return [{ manager, fieldsV1: claims }];
}

function serviceSpec({ spec = {} }: Service): Service["spec"] {
  const { type, clusterIP, selector, ports, sessionAffinity, trafficDistribution } = spec;
  const { internalTrafficPolicy, externalTrafficPolicy, topologyKeys } = spec;
  return {
    type,
    clusterIP,
    selector,
    ports,
    sessionAffinity,
    trafficDistribution,
    internalTrafficPolicy,
    externalTrafficPolicy,
    topologyKeys,
  };
}

function trimSlice({ kind, metadata, addressType, ports, endpoints }: EndpointSlice): EndpointSlice {
  return {
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, labels: metadata.labels },
    addressType,
    ports,
    endpoints: endpoints?.map(({ addresses, conditions, nodeName, zone, hints, targetRef }) => ({
      addresses,
      conditions,
      nodeName,
      zone,
      hints,
      targetRef: targetRef && { name: targetRef.name },
    })),
  };
}

function trimPod(pod: Pod): Pod | undefined {
  if (processesOf(pod).length === 0 && !concernsSidecar(pod)) return undefined;
  const { labels, ownerReferences } = pod.metadata;
  return {
    kind: pod.kind,
    metadata: { ...commonMetadata(pod.metadata), labels, ownerReferences },
    spec: trimPodSpec(podSpecOf(pod)),
    status: { phase: pod.status?.phase, podIP: pod.status?.podIP },
  };
}

function trimWorkload<T extends Workload>(workload: T): T | undefined {
  const isOfInterest =
    processesOf(workload).length > 0 || concernsSidecar(workload) || isNearhopServer(workload);
  if (!isOfInterest && serviceProxyIn(workload) === undefined) return undefined;
  const { name, namespace, uid } = workload.metadata;
  const template = { metadata: workload.spec?.template?.metadata, spec: trimPodSpec(podSpecOf(workload)) };
  return { kind: workload.kind, metadata: { name, namespace, uid }, spec: { template } } as T;
}

function trimPodSpec(spec: PodSpec): PodSpec {
  const { nodeName, hostNetwork, serviceAccountName, os, nodeSelector, containers, initContainers } = spec;
  const trimContainer = ({ name, image, command, args, env, ports }: Container): Container => ({
    name,
    image,
    command,
    args,
    env,
    ports,
  });
  return {
    nodeName,
    hostNetwork,
    serviceAccountName,
    os,
    nodeSelector,
    containers: containers?.map(trimContainer),
    initContainers: initContainers?.map(trimContainer),
  };
}
