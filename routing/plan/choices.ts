// What `nearhop endpoints` lists.
import { getOrAdd, groupBy, sortedBy, uniqueBy } from "../../util/collections.js";
import { ControllerDiscovery } from "../discovery/controller-discovery.js";
import { AS_ASKED, clientNodeIn, endpointsFor, serviceEndpoints } from "../topology/data-path.js";
import { identityOf, namespaceOf } from "../objects/objects.js";
import { findPortOrTarget, isExternalName } from "../objects/services.js";
import type { ClusterView } from "../objects/view.js";
import type { ServiceEndpoint } from "../topology/endpoint-choice.js";
import { PeerFinder } from "../topology/load-cap/peers.js";
import { bindingCapOf, cappedChooser } from "./choosers.js";
import { withNamespaceKeys } from "./namespace-keys.js";
import type { PlannedRoute } from "./plan.js";
import type { KnownRoute } from "./resolve.js";

export interface EndpointChoice {
  namespace: string;
  service: string;
  port: number;
  protocol: string;
  node: string;
  addresses: string[];
}

/** For every Service port and node, the endpoints that the Service's topology picks, or a sidecar there under its cap. */
export function listChoices(
  view: ClusterView,
  isWanted: (namespace: string, service: string) => boolean,
  discovery = new ControllerDiscovery(view),
  routes: readonly PlannedRoute[] = [],
): EndpointChoice[] {
  const finder = new PeerFinder(view);
  const served = groupBy(
    routes.flatMap(({ resolved }) =>
      resolved && resolved.path.now === resolved.route.sidecar?.mode ? resolved.route : [],
    ),
    ({ service, backend }) => findPortOrTarget(service.live, backend.port),
  );
  const nodes = Array.from(view.list("Node"), ({ metadata }) => metadata.name).sort();
  return sortedBy(view.list("Service"), identityOf).flatMap((service) => {
    const [namespace, name] = [namespaceOf(service), service.metadata.name];
    if (!isWanted(namespace, name) || isExternalName(service)) return [];
    const asking = withNamespaceKeys(service, { view, discovery });
    return (service.spec?.ports ?? []).flatMap((port) => {
      const candidates = serviceEndpoints(view, service, port);
      const capped = cappedByNode(served.get(port) ?? [], candidates, finder);
      return nodes.map((node) => {
        const chosen =
          capped.get(node) ?? endpointsFor(AS_ASKED, asking, candidates, clientNodeIn(view, node));
        const addresses = [...new Set(chosen.map(({ address }) => address))].sort();
        return {
          namespace,
          service: name,
          port: port.port,
          protocol: port.protocol ?? "TCP",
          node,
          addresses,
        };
      });
    });
  });
}

/** What the controller pods on each node are shown between them. */
function cappedByNode(
  routes: KnownRoute[],
  candidates: ServiceEndpoint[],
  finder: PeerFinder,
): Map<string, ServiceEndpoint[]> {
  const byNode = new Map<string, ServiceEndpoint[]>();
  for (const route of uniqueBy(routes, ({ instance }) => instance)) {
    const cap = bindingCapOf(route, candidates, finder);
    if (!cap) continue;
    const choose = cappedChooser(route, cap, candidates, finder);
    for (const pod of route.instance.runningPods)
      getOrAdd(byNode, pod.spec?.nodeName ?? "", () => []).push(...choose(pod));
  }
  return byNode;
}
