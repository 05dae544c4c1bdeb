// API versions that clusters no longer serve, but files still have.

import type { Kind } from "../routing/objects/kinds.js";
import type { Endpoint, IngressBackend, StringMap } from "../routing/objects/objects.js";
import { fields, integerOrName, name, refused, type Shape } from "./shape.js";
import { ingressWith, sliceWith, stringMap } from "./shapes.js";

export interface OldVersion {
  apiVersions: readonly string[];
  /** Default: today's shape. */
  shape?: Shape<unknown>;
  /** Rewrites, in place, an object that has the shape. */
  upgrade?(object: object): void;
}

interface OldBackend extends IngressBackend {
  serviceName?: string;
  servicePort?: number | string;
}

interface OldIngress {
  spec?: {
    backend?: OldBackend;
    defaultBackend?: IngressBackend;
    rules?: { http?: { paths?: { pathType?: string; backend: OldBackend }[] } }[];
  };
}

interface OldSlice {
  endpoints?: (Endpoint & { topology?: StringMap })[];
}

const onlyInV1 = (then: string): Shape<never> => refused(`belongs to v1; in v1beta1 it is ${then}`);

const oldBackend = fields<OldBackend>({
  serviceName: name,
  servicePort: integerOrName,
  service: onlyInV1("serviceName and servicePort"),
});

function upgradeBackend({ serviceName, servicePort, ...rest }: OldBackend): IngressBackend {
  if (serviceName === undefined) return rest;
  if (servicePort === undefined) return { ...rest, service: { name: serviceName } };
  const port = typeof servicePort === "number" ? { number: servicePort } : { name: servicePort };
  return { ...rest, service: { name: serviceName, port } };
}

function upgradeIngress({ spec }: OldIngress): void {
  if (spec?.backend) spec.defaultBackend = upgradeBackend(spec.backend);
  delete spec?.backend;
  for (const path of (spec?.rules ?? []).flatMap((rule) => rule.http?.paths ?? [])) {
    path.pathType ??= "ImplementationSpecific";
    path.backend = upgradeBackend(path.backend);
  }
}

function upgradeSlice({ endpoints = [] }: OldSlice): void {
  for (const endpoint of endpoints) {
    const { "kubernetes.io/hostname": node, "topology.kubernetes.io/zone": zone } = endpoint.topology ?? {};
    if (node !== undefined) endpoint.nodeName ??= node;
    if (zone !== undefined) endpoint.zone ??= zone;
    delete endpoint.topology;
  }
}

const workload: OldVersion = { apiVersions: ["extensions/v1beta1", "apps/v1beta1", "apps/v1beta2"] };

const gatewayApi: OldVersion = {
  apiVersions: ["v1", "v1beta1", "v1alpha2"].map((version) => `gateway.networking.k8s.io/${version}`),
};

export const OLD_VERSIONS: Readonly<Partial<Record<Kind, OldVersion>>> = {
  DaemonSet: workload,
  Deployment: workload,
  EndpointSlice: {
    apiVersions: ["discovery.k8s.io/v1beta1"],
    shape: sliceWith({ topology: stringMap }),
    upgrade: upgradeSlice,
  },
  Gateway: gatewayApi,
  GatewayClass: gatewayApi,
  GRPCRoute: gatewayApi,
  HTTPRoute: gatewayApi,
  Ingress: {
    apiVersions: ["extensions/v1beta1", "networking.k8s.io/v1beta1"],
    shape: ingressWith(oldBackend, { backend: oldBackend, defaultBackend: onlyInV1("backend") }),
    upgrade: upgradeIngress,
  },
  IngressClass: { apiVersions: ["networking.k8s.io/v1beta1"] },
  IngressRoute: { apiVersions: ["traefik.containo.us/v1alpha1"] },
  ReferenceGrant: gatewayApi,
  StatefulSet: workload,
};
