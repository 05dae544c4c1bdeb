// Which endpoints get a route's requests from each controller pod. The forecast and trace both go by this.
import { getOrAdd, groupBy, sortedBy, uniqueBy } from "../../util/collections.js";
import type { ClusterView } from "../cluster/view.js";
import type { ZoneRules } from "../controllers/controller.js";
import type { ClusterFacts } from "../facts/cluster.js";
import { withNamespaceKeys } from "../facts/service.js";
import { ZONE_LABEL } from "../objects/keys.js";
import { identityOf, namespaceOf, type Pod } from "../objects/objects.js";
import { findPortOrTarget, isExternalName, isReady } from "../objects/services.js";
import {
  clientNodeIn,
  endpointsFor,
  serviceEndpoints,
  uncappedChooser,
  type Chooser,
  type DataPath,
  type ServiceEndpoint,
} from "../topology/endpoint-choice.js";
import type { LoadCap } from "../topology/load-cap/max-load.js";
import { binds, PeerFinder, subsetsUnder, type Peer } from "../topology/load-cap/subsets.js";
import type { ResolvedRoute } from "./decide/path.js";
import type { KnownRoute } from "./decide/routes.js";
import type { DecidedRoute } from "./plan.js";

/** `endpoints` has one for each pod. "asked" is the path on which the Service gets exactly what it asks for. */
export function chooserFor(
  resolved: ResolvedRoute,
  when: "now" | "planned" | "asked",
  endpoints: ServiceEndpoint[],
  finder: PeerFinder,
): Chooser {
  const { route } = resolved;
  const path = when === "asked" ? "asked" : pathTaken(resolved, when);
  const cap =
    path === "asked" || path === route.sidecar?.mode ? bindingCapOf(route, endpoints, finder) : undefined;
  if (cap) return cappedChooser(route, cap, endpoints, finder);
  const rules = when === "asked" ? undefined : zoneRulesOf(resolved, when);
  if (typeof rules === "function") return zoneChooser(rules, endpoints, route.context.view);
  const use = when === "asked" ? undefined : route.serviceProxy[when].use;
  return uncappedChooser({ path, use }, route.service.withKeys, endpoints, route.context.view);
}

/** Set where the controller picks the pods, and does so by zones. */
export function zoneRulesOf(
  { route, path }: ResolvedRoute,
  when: "now" | "planned",
): ZoneRules | "uneven" | undefined {
  if (path[when] !== "pods" && path[when] !== "native") return undefined;
  const { locality, storedLocality } = route.service;
  return route.instance.controller.zoneRules?.(route.context, when === "now" ? storedLocality : locality);
}

function zoneChooser(ruleOf: ZoneRules, endpoints: ServiceEndpoint[], view: ClusterView): Chooser {
  const ready = endpoints.filter(({ endpoint }) => isReady(endpoint));
  const byZone = groupBy(ready, ({ endpoint }) => endpoint.zone);
  return (pod) => {
    const rule = ruleOf(pod);
    const zone = rule?.zone ?? view.get("Node", "", pod.spec?.nodeName ?? "")?.metadata.labels?.[ZONE_LABEL];
    const near = zone === undefined ? undefined : byZone.get(zone);
    return rule && near && near.length >= rule.minimum ? near : ready;
  };
}

/** The cap by which the route's sidecars would choose among these endpoints. */
export function bindingCapOf(
  { cap, instance: { runningPods }, service, context: { view } }: KnownRoute,
  endpoints: ServiceEndpoint[],
  finder: PeerFinder,
): LoadCap | undefined {
  if (!cap?.isDefault) return cap;
  const selected =
    runningPods.find((pod) => finder.peersOf(pod)) ?? runningPods.find((pod) => finder.isSelected(pod));
  const peers = selected && peersAmong(finder, runningPods)(selected);
  return peers && binds({ cap, peers }, service.withKeys, endpoints, clientNodeIn(view, "").nodeOf)
    ? cap
    : undefined;
}

function pathTaken({ route, path }: ResolvedRoute, when: "now" | "planned"): DataPath {
  const isLeftToClusterIp = route.sidecar?.viaClusterIp && route.serviceProxy[when].shortfall;
  return path[when] === "proxy" && isLeftToClusterIp ? "cluster-ip" : path[when];
}

/** As the sidecars of the route's controller choose under this cap: among the peers that they find, or among these pods. */
export function cappedChooser(
  { instance: { runningPods }, service, context: { view } }: KnownRoute,
  cap: LoadCap,
  endpoints: ServiceEndpoint[],
  among: PeerFinder | Pod[],
): Chooser {
  const peersOf = peersAmong(among, runningPods);
  const subsets = new Map<readonly Peer[], Map<string, ServiceEndpoint[]>>();
  return (pod) => {
    const from = clientNodeIn(view, pod.spec?.nodeName ?? "");
    const peers = peersOf(pod);
    const subset =
      peers &&
      getOrAdd(subsets, peers, () => subsetsUnder(cap, peers, endpoints, from.nodeOf)).get(pod.metadata.name);
    return subset?.length
      ? subset
      : endpointsFor(subset ? "asked" : "pods", service.withKeys, endpoints, from);
  };
}

function peersAmong(among: PeerFinder | Pod[], running: Pod[]): (pod: Pod) => readonly Peer[] | undefined {
  if (!Array.isArray(among) && running.some((pod) => among.peersOf(pod))) return (pod) => among.peersOf(pod);
  // Files seldom hold the slices of the controller's own Service.
  const pods = Array.isArray(among) ? among : running;
  const peers = pods.map(({ metadata, spec }): Peer => ({ pod: metadata.name, nodeName: spec?.nodeName }));
  return () => peers;
}

/** What `nearhop endpoints` lists. */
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
  view: ClusterFacts,
  isWanted: (namespace: string, service: string) => boolean,
  routes: readonly DecidedRoute[] = [],
): EndpointChoice[] {
  const finder = new PeerFinder(view);
  const served = groupBy(
    routes.flatMap(({ resolved }) =>
      resolved && resolved.path.now === resolved.route.sidecar?.mode ? resolved.route : [],
    ),
    ({ service, backend }) => findPortOrTarget(service.stored, backend.port),
  );
  const nodes = Array.from(view.list("Node"), ({ metadata }) => metadata.name).sort();
  return sortedBy(view.list("Service"), identityOf).flatMap((service) => {
    const [namespace, name] = [namespaceOf(service), service.metadata.name];
    if (!isWanted(namespace, name) || isExternalName(service)) return [];
    const asking = withNamespaceKeys(service, view);
    return (service.spec?.ports ?? []).flatMap((port) => {
      const candidates = serviceEndpoints(view, service, port);
      const capped = cappedByNode(served.get(port) ?? [], candidates, finder);
      return nodes.map((node) => {
        const chosen =
          capped.get(node) ?? endpointsFor("asked", asking, candidates, clientNodeIn(view, node));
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
