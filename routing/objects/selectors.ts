import { namespaceOf, type KubeObject, type LabelSelector, type Service, type StringMap } from "./objects.js";

// The API server's rules for labels.
const MAX_PREFIX_LENGTH = 253;
const LABEL_NAME = /^[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/;
const DNS_LABEL = /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/;

export function isLabelKey(key: string): boolean {
  const slash = key.indexOf("/");
  if (!LABEL_NAME.test(key.slice(slash + 1))) return false;
  if (slash < 0) return true;
  const prefix = key.slice(0, slash);
  return prefix.length <= MAX_PREFIX_LENGTH && prefix.split(".").every((label) => DNS_LABEL.test(label));
}

export function isLabelValue(value: string): boolean {
  return value === "" || LABEL_NAME.test(value);
}

export function matchesSelector(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: StringMap = {},
): boolean {
  const valueOf = (key: string): string | undefined => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOf(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = valueOf(key);
      const isListed = value !== undefined && values.includes(value);
      if (operator === "In" || operator === "NotIn") return isListed === (operator === "In");
      return (value !== undefined) === (operator === "Exists");
    })
  );
}

/** A Service without a selector selects nothing. */
export function selects(service: Service, pod: KubeObject): boolean {
  const matchLabels = service.spec?.selector ?? {};
  return (
    namespaceOf(service) === namespaceOf(pod) &&
    Object.keys(matchLabels).length > 0 &&
    matchesSelector({ matchLabels }, pod.metadata.labels)
  );
}
