// The types of routing/objects.ts as checks. The compiler holds the two together.

import type { Kind, ObjectOfKind } from "../routing/objects/kinds.js";
import type {
  Container,
  Endpoint,
  EndpointSlice,
  Ingress,
  IngressBackend,
  Metadata,
  PodSpec,
  Service,
  Workload,
} from "../routing/objects/objects.js";
import { ROUTE_SHAPES, type Body } from "./route-shapes.js";
import {
  anyMapping,
  boolean,
  fields,
  integer,
  integerOrName,
  listOf,
  mapOf,
  name,
  refused,
  required,
  string,
  type Shape,
  type Table,
} from "./shape.js";

type Spec<T extends { spec?: unknown }> = NonNullable<T["spec"]>;

const strings = listOf(string);
export const stringMap = mapOf(string);

const METADATA: Table<Metadata> = {
  name: required(name),
  namespace: name,
  uid: string,
  resourceVersion: string,
  creationTimestamp: string,
  deletionTimestamp: string,
  labels: stringMap,
  annotations: stringMap,
  ownerReferences: listOf(
    fields({
      apiVersion: string,
      kind: required(string),
      name: required(string),
      uid: string,
      controller: boolean,
    }),
  ),
  managedFields: listOf(
    fields({
      manager: string,
      fieldsV1: fields({ "f:metadata": fields({ "f:annotations": anyMapping }), "f:spec": anyMapping }),
    }),
  ),
};

export const ENVELOPE = fields<{ metadata: Metadata }>({ metadata: required(fields(METADATA)) });

const onlyInBeta = (now: string): Shape<never> => refused(`belongs to v1beta1; in v1 it is ${now}`);

const backend = fields<IngressBackend>(
  { service: fields({ name: required(name), port: fields({ number: integer, name }) }) },
  { serviceName: onlyInBeta("service.name"), servicePort: onlyInBeta("service.port") },
);

/** An Ingress whose backends have the given shape, and whose spec may have further fields. */
export function ingressWith(
  backend: Shape<IngressBackend>,
  spec: Record<string, Shape<unknown>>,
): Shape<Body<Ingress>> {
  return fields({
    spec: fields(
      {
        ingressClassName: name,
        defaultBackend: backend,
        tls: listOf(fields({ hosts: strings })),
        rules: listOf(
          fields({
            host: string,
            http: fields({
              paths: listOf(fields({ path: string, pathType: string, backend: required(backend) })),
            }),
          }),
        ),
      },
      spec,
    ),
    status: fields({ loadBalancer: fields({ ingress: listOf(fields({ ip: string, hostname: string })) }) }),
  });
}

const serviceSpec = fields<Spec<Service>>({
  type: name,
  clusterIP: string,
  ipFamilies: strings,
  selector: stringMap,
  ports: listOf(
    fields({
      name,
      port: required(integer),
      targetPort: integerOrName,
      protocol: string,
      appProtocol: string,
    }),
  ),
  sessionAffinity: name,
  internalTrafficPolicy: name,
  externalTrafficPolicy: string,
  trafficDistribution: name,
  topologyKeys: strings,
});

const hints = listOf(fields<{ name: string }>({ name: required(string) }));

const ENDPOINT: Table<Endpoint> = {
  addresses: required(strings),
  conditions: fields({ ready: boolean, serving: boolean, terminating: boolean }),
  nodeName: string,
  zone: string,
  hints: fields({ forZones: hints, forNodes: hints }),
  targetRef: fields({ kind: string, name: string, namespace: string }),
};

/** An EndpointSlice whose endpoints may have further fields. */
export function sliceWith(endpoint: Record<string, Shape<unknown>>): Shape<Body<EndpointSlice>> {
  return fields({
    addressType: string,
    endpoints: listOf(fields(ENDPOINT, endpoint)),
    ports: listOf(fields({ name: string, port: integer, protocol: string })),
  });
}

const container = fields<Container>({
  name: required(string),
  image: string,
  command: strings,
  args: strings,
  env: listOf(
    fields({
      name: required(string),
      value: string,
      valueFrom: fields({ fieldRef: fields({ fieldPath: required(string) }) }),
    }),
  ),
  ports: listOf(
    fields({ name: string, containerPort: required(integer), hostPort: integer, protocol: string }),
  ),
});

const podSpec = fields<PodSpec>({
  nodeName: string,
  hostNetwork: boolean,
  serviceAccountName: string,
  os: fields({ name: string }),
  nodeSelector: stringMap,
  containers: listOf(container),
  initContainers: listOf(container),
});

const workload = fields<Body<Workload>>({
  spec: fields({ template: fields({ metadata: fields({ ...METADATA, name: string }), spec: podSpec }) }),
});

export const SHAPES: { readonly [K in Kind]: Shape<Body<ObjectOfKind[K]>> } = {
  ...ROUTE_SHAPES,
  ConfigMap: fields({ data: stringMap }),
  DaemonSet: workload,
  Deployment: workload,
  EndpointSlice: sliceWith({}),
  Ingress: ingressWith(backend, { backend: onlyInBeta("defaultBackend") }),
  IngressClass: fields({
    spec: fields({ controller: name, parameters: fields({ kind: string, name: string, namespace: string }) }),
  }),
  IngressClassParameters: fields({ spec: fields({ serviceUpstream: boolean }) }),
  Namespace: fields({}),
  NetworkPolicy: fields({
    spec: fields({
      podSelector: fields({
        matchLabels: stringMap,
        matchExpressions: listOf(
          fields({ key: required(string), operator: required(string), values: strings }),
        ),
      }),
      ingress: listOf(
        fields({ ports: listOf(fields({ port: integerOrName, endPort: integer, protocol: string })) }),
      ),
    }),
  }),
  Node: fields({}),
  Pod: fields({ spec: podSpec, status: fields({ phase: string, podIP: string }) }),
  Service: fields({ spec: serviceSpec }),
  StatefulSet: workload,
};
