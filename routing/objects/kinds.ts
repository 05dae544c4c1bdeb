import { POLICY_DEFINITIONS } from "../policies/kinds.js";
import { ROUTING_DEFINITIONS } from "../routes/index.js";
import { LISTENER_SET_DEFINITIONS } from "../routes/listener-set.js";
import { TRAEFIK_SERVICE } from "../routes/traefik-service.js";
import { LIMIT_RANGE, RESOURCE_QUOTA } from "./limits.js";
import {
  AUTOSCALER,
  CONFIG_MAP,
  ENDPOINT_SLICE,
  INGRESS_CLASS,
  INGRESS_CLASS_PARAMETERS,
  NETWORK_POLICY,
  POD,
  SERVICE,
  WORKLOAD,
  type ObjectFrom,
} from "./objects.js";
import { fields, type KindDefinition } from "./schema.js";

const core = { apiVersion: "v1", namespaced: true };
const networking = { apiVersion: "networking.k8s.io/v1", namespaced: true };
const workload = {
  apiVersion: "apps/v1",
  otherApiVersions: ["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"],
  namespaced: true,
  schema: WORKLOAD,
};

const SUPPLEMENTS = {
  ...LISTENER_SET_DEFINITIONS,
  TraefikService: TRAEFIK_SERVICE,
  ...POLICY_DEFINITIONS,
  HorizontalPodAutoscaler: {
    apiVersion: "autoscaling/v1",
    otherApiVersions: ["autoscaling/v2", "autoscaling/v2beta1", "autoscaling/v2beta2"],
    plural: "horizontalpodautoscalers",
    namespaced: true,
    schema: AUTOSCALER,
  },
};

const DEFINITIONS = {
  ...ROUTING_DEFINITIONS,
  ...SUPPLEMENTS,
  ConfigMap: { ...core, plural: "configmaps", schema: CONFIG_MAP },
  DaemonSet: { ...workload, plural: "daemonsets" },
  Deployment: { ...workload, plural: "deployments" },
  EndpointSlice: {
    apiVersion: "discovery.k8s.io/v1",
    otherApiVersions: ["discovery.k8s.io/v1beta1"],
    plural: "endpointslices",
    namespaced: true,
    schema: ENDPOINT_SLICE,
  },
  IngressClass: {
    ...networking,
    otherApiVersions: ["networking.k8s.io/v1beta1"],
    plural: "ingressclasses",
    namespaced: false,
    schema: INGRESS_CLASS,
  },
  IngressClassParameters: {
    apiVersion: "configuration.konghq.com/v1alpha1",
    plural: "ingressclassparameterses",
    namespaced: true,
    custom: true,
    schema: INGRESS_CLASS_PARAMETERS,
  },
  LimitRange: { ...core, plural: "limitranges", schema: LIMIT_RANGE },
  Namespace: { ...core, plural: "namespaces", namespaced: false, schema: fields({}) },
  NetworkPolicy: { ...networking, plural: "networkpolicies", schema: NETWORK_POLICY },
  Node: { ...core, plural: "nodes", namespaced: false, schema: fields({}) },
  Pod: { ...core, plural: "pods", schema: POD },
  ResourceQuota: { ...core, plural: "resourcequotas", schema: RESOURCE_QUOTA },
  Service: { ...core, plural: "services", schema: SERVICE },
  StatefulSet: { ...workload, plural: "statefulsets" },
} satisfies Record<string, KindDefinition>;

export type Kind = keyof typeof DEFINITIONS;
export type ObjectOfKind = { [K in Kind]: ObjectFrom<K, (typeof DEFINITIONS)[K]["schema"]> };
export type KnownObject = ObjectOfKind[Kind];

/** Every kind that nearhop reads. */
export const KINDS: Readonly<Record<Kind, KindDefinition>> = DEFINITIONS;

/** They tell more about some routes. Whoever cannot read one says so, and goes on without it. */
export const SUPPLEMENTARY_KINDS = Object.keys(SUPPLEMENTS) as readonly Kind[];
