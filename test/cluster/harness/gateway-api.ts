// The Gateway API's kinds, defined without their schemas.
import type { Cluster } from "./cluster.js";
import { manifest, parseKey, pluralOf } from "./kinds.js";
import { eventually } from "./wait.js";

export const GATEWAY_API = "gateway.networking.k8s.io";
/** Traefik's Gateway provider starts only once it can list every one of these. */
const VERSIONS = {
  GatewayClass: "v1",
  Gateway: "v1",
  HTTPRoute: "v1",
  GRPCRoute: "v1",
  TLSRoute: "v1",
  BackendTLSPolicy: "v1",
  ReferenceGrant: "v1beta1",
};

/** Also lets the account ingress/traefik use them. */
export async function defineGatewayApi({ api }: Cluster): Promise<void> {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await Promise.all(
    Object.entries(VERSIONS).map(([kind, name]) =>
      api.request("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
        metadata: {
          name: `${pluralOf(kind)}.${GATEWAY_API}`,
          annotations: { "api-approved.kubernetes.io": "unapproved, for tests" },
        },
        spec: {
          group: GATEWAY_API,
          names: { kind, plural: pluralOf(kind) },
          scope: kind === "GatewayClass" ? "Cluster" : "Namespaced",
          versions: [{ name, served: true, storage: true, schema, subresources: { status: {} } }],
        },
      }),
    ),
  );
  await api.applyAll([
    manifest("ClusterRole", "gateways", {
      rules: [{ apiGroups: [GATEWAY_API], resources: ["*"], verbs: ["*"] }],
    }),
    manifest("ClusterRoleBinding", "gateways", {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "gateways" },
      subjects: [{ kind: "ServiceAccount", namespace: "ingress", name: "traefik" }],
    }),
  ]);
}

/** Tries again while the kind is not yet served. */
export function applyGatewayObject({ api }: Cluster, kind: keyof typeof VERSIONS, key: string, spec: object) {
  const [apiVersion, metadata] = [`${GATEWAY_API}/${VERSIONS[kind]}`, parseKey(key)];
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : "";
  const path = `/apis/${apiVersion}${scope}/${pluralOf(kind)}/${metadata.name}?fieldManager=tests`;
  return eventually(() =>
    api.request("PATCH", path, { apiVersion, kind, metadata, spec }, "application/apply-patch+yaml"),
  );
}
