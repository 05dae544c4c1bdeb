// Which pods the server probes.
import {
  isWrittenByKubernetes,
  namespaceOf,
  nearTiersOf,
  type KnownRoute,
  type ServiceEndpoint,
} from "../../routing/index.js";
import type { ProbeTarget } from "../../util/prober.js";

// Where more nodes share the load, the controller's pool fills with the connections that work, and beats stock.
const MAX_NODES = 2;

/** The route's near pods, at its own port. Anyone who may write a slice can list any address, so those do not count. */
export function probeTargetsOf(route: KnownRoute): ProbeTarget[] {
  const { live } = route.service;
  if (!live.spec?.selector) return [];
  const slices = [...route.context.view.slicesOf(namespaceOf(live), live.metadata.name)];
  if (!slices.every(isWrittenByKubernetes)) return [];
  const isNarrow = (tier: ServiceEndpoint[]): boolean =>
    new Set(tier.map(({ endpoint }) => endpoint.nodeName)).size <= MAX_NODES;
  return nearTiersOf(route)
    .filter(isNarrow)
    .flat()
    .flatMap(({ address, port, endpoint }) => (endpoint.targetRef ? { address, port } : []));
}
