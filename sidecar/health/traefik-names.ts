// Traefik joins names with dashes, which names also hold. So its labels cannot be split, only made again and compared.
import { createHash } from "node:crypto";
import { namespaceOf, type Backend, type RouteObject } from "../../routing/index.js";

// Late 3.7 releases name a Gateway backend ROUTE-HASH-svc-NAMESPACE-SERVICE-INDEX.
const GATEWAY_BACKEND = /-[\da-f]{20}-(svc-.+)-\d+@kubernetesgateway$/;

const keyOf = (provider: string, ...parts: (string | number)[]): string =>
  `${parts
    .join("-")
    .split(/[^\p{L}\p{N}]/u)
    .filter(Boolean)
    .join("-")}@${provider}`;

export function traefikKeyOf(label: string): string | undefined {
  const backend = GATEWAY_BACKEND.exec(label)?.[1];
  if (backend) return keyOf("kubernetesgateway", backend);
  return label.includes("@kubernetes") ? label : undefined;
}

/** The names of all releases from 2.11, since a month of history may span an upgrade. */
export function traefikKeysOf(object: RouteObject, backend: Backend): string[] {
  const { namespace, service, port, isDefault } = backend;
  const { name } = object.metadata;
  if (object.kind === "Ingress")
    return [
      keyOf("kubernetes", namespace, service, port),
      keyOf("kubernetesingressnginx", namespace, service, port),
      keyOf("kubernetesingressnginx", namespace, name, service, port),
      ...(isDefault
        ? ["default-backend@kubernetes", keyOf("kubernetesingressnginx", namespace, name, "default-backend")]
        : []),
    ];
  if (object.kind !== "IngressRoute")
    return [[port], ["http", port], [port, "grpc"]]
      .map((ending) => keyOf("kubernetesgateway", namespace, service, ...ending))
      .concat(keyOf("kubernetesgateway", "svc", namespace, service));
  // A rule with one Service names it after the rule.
  const rules = (object.spec?.routes ?? []).filter(
    ({ services: [only, another] = [] }) =>
      !another && only?.name === service && (only.namespace ?? namespaceOf(object)) === namespace,
  );
  return [
    keyOf("kubernetescrd", namespace, service, port),
    ...rules.map(({ match = "" }) =>
      keyOf(
        "kubernetescrd",
        namespaceOf(object),
        name,
        createHash("sha256").update(match).digest("hex").slice(0, 20),
      ),
    ),
  ];
}
