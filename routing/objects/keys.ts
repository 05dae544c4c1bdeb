// The annotations, labels and names that several rules read.

export const POLICY = "nearhop.dev/policy";
/** Its values, strongest first. */
export const POLICIES = ["never", "always", "auto"] as const;
export const TOPOLOGY_KEYS = "nearhop.dev/topology-keys";
export const MAX_LOAD = "nearhop.dev/max-load";
export const ACCEPT = "nearhop.dev/accept";
export const CONTROLLER = "nearhop.dev/controller";
export const MANAGED = "nearhop.dev/managed";

/** The name of the install's webhook configuration, its ClusterRoleBinding, its Lease and its usual namespace. */
export const INSTALL_NAME = "nearhop";

/** The field manager on every write of nearhop's, by which it knows its own. */
export const FIELD_MANAGER = "nearhop";

/** A ConfigMap of this name in the server's namespace pauses nearhop, wholly or in the namespaces that it lists. */
export const PAUSE_CONFIG_MAP = "nearhop-paused";

// Under failurePolicy Ignore a webhook that is never reached looks like one that changed nothing. So `nearhop status`
// sends a dry run with this annotation, and only nearhop's webhook replaces the question with the answer.
export const PING = { annotation: "nearhop.dev/probe", question: "asked", answer: "answered" } as const;

export const HOSTNAME_LABEL = "kubernetes.io/hostname";
export const ZONE_LABEL = "topology.kubernetes.io/zone";
export const SERVICE_NAME_LABEL = "kubernetes.io/service-name";
/** The API server gives every Namespace this label, which a manifest need not have. */
export const NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name";
export const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";
export const HELM_RELEASE = "meta.helm.sh/release-name";
export const HELM_NAMESPACE = "meta.helm.sh/release-namespace";
export const LEGACY_CLASS = "kubernetes.io/ingress.class";
export const TOPOLOGY_MODE = "service.kubernetes.io/topology-mode";
/** The older name of `TOPOLOGY_MODE`. */
export const TOPOLOGY_AWARE_HINTS = "service.kubernetes.io/topology-aware-hints";

export function splitList(value: string | undefined): string[] {
  return (value ?? "")
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
}
