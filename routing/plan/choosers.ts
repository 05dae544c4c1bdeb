// Which endpoints get a route's requests from each controller pod. The forecast and trace both go by this.
import { getOrAdd } from "../../util/collections.js";
import type { Pod } from "../objects/objects.js";
import { AS_ASKED, clientNodeIn, endpointsFor, type DataPath } from "../topology/data-path.js";
import type { Chooser, ServiceEndpoint } from "../topology/endpoint-choice.js";
import type { LoadCap } from "../topology/load-cap/max-load.js";
import type { Peer, PeerFinder } from "../topology/load-cap/peers.js";
import { binds, subsetsUnder } from "../topology/load-cap/subsets.js";
import { uncappedChooser } from "../topology/standpoints.js";
import type { ResolvedRoute } from "./data-path.js";
import type { KnownRoute } from "./resolve.js";

/** `endpoints` has one for each pod. "asked" is the path on which the Service gets exactly what it asks for. */
export function chooserFor(
  resolved: ResolvedRoute,
  when: "now" | "planned" | "asked",
  endpoints: ServiceEndpoint[],
  finder: PeerFinder,
): Chooser {
  const { route } = resolved;
  const path = when === "asked" ? AS_ASKED : pathTaken(resolved, when);
  const cap = path === "filter" || path === "proxy" ? bindingCapOf(route, endpoints, finder) : undefined;
  if (cap) return cappedChooser(route, cap, endpoints, finder);
  const use = when === "asked" ? undefined : route.serviceProxy[when].use;
  return uncappedChooser({ path, use }, route.service.asking, endpoints, route.context.view);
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
  return peers && binds({ cap, peers }, service.asking, endpoints, clientNodeIn(view, "").nodeOf)
    ? cap
    : undefined;
}

function pathTaken({ route, path }: ResolvedRoute, when: "now" | "planned"): DataPath {
  const isLeftToClusterIp = route.isFrontedByClusterIp && route.serviceProxy[when].shortfall;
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
      : endpointsFor(subset ? AS_ASKED : "pods", service.asking, endpoints, from);
  };
}

function peersAmong(among: PeerFinder | Pod[], running: Pod[]): (pod: Pod) => readonly Peer[] | undefined {
  if (!Array.isArray(among) && running.some((pod) => among.peersOf(pod))) return (pod) => among.peersOf(pod);
  // Files seldom hold the slices of the controller's own Service.
  const pods = Array.isArray(among) ? among : running;
  const peers = pods.map(({ metadata, spec }): Peer => ({ pod: metadata.name, nodeName: spec?.nodeName }));
  return () => peers;
}
