import type { V1Container, V1ResourceFieldSelector } from "@kubernetes/client-node";
// The package's entry point takes half a second to load.
import { quantityToScalar } from "@kubernetes/client-node/dist/util.js";
import { RESOURCES } from "../nodes.js";
import type { BoundPod } from "./host.js";

/** A container's request or limit in units of the divisor, rounded up. A missing limit is the node's whole. */
export function resourceField(
  { spec }: BoundPod,
  { containerName, resource, divisor }: V1ResourceFieldSelector,
  own?: V1Container,
): string {
  const containers = [...(spec.initContainers ?? []), ...spec.containers];
  const container = containerName ? containers.find(({ name }) => name === containerName) : own;
  const [bound, name] = resource.split(".") as ["requests" | "limits", keyof typeof RESOURCES];
  const amount = container?.resources?.[bound]?.[name] ?? (bound === "limits" ? RESOURCES[name] : "0");
  // The API stores an unset divisor as "0".
  const unit = Number(quantityToScalar(divisor ?? "0")) || 1;
  return String(Math.ceil(Number(quantityToScalar(amount)) / unit));
}
