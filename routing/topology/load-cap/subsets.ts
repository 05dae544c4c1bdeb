// The assignment, in terms of a Service's endpoints and a controller's pods.
import { groupBy, sortedBy } from "../../../util/collections.js";
import { ZONE_LABEL } from "../../objects/keys.js";
import type { Service } from "../../objects/objects.js";
import {
  isHealthy,
  labelsOf,
  tiersOf,
  type ClientNode,
  type ServiceEndpoint,
  type Tier,
} from "../endpoint-choice.js";
import { assign, type Placed } from "./assign.js";
import type { LoadCap } from "./max-load.js";
import type { Peer } from "./peers.js";
import { ROUNDING } from "./seating.js";

/** One pod's part in a capped Service. */
export interface CappedSeat {
  cap: LoadCap;
  peers: readonly Peer[];
  pod: string;
}

/** Each peer's subset of one address family, by its pod's name. They are empty where no endpoint is healthy. */
export function subsetsUnder(
  { factor, keys }: LoadCap,
  peers: readonly Peer[],
  candidates: readonly ServiceEndpoint[],
  nodeOf: ClientNode["nodeOf"],
): Map<string, ServiceEndpoint[]> {
  // Named by its node, a pod that replaces another there takes over its subset, and no other pod's changes.
  const clients = [...groupBy(peers, ({ nodeName }) => nodeName ?? "")].flatMap(([node, own]) =>
    sortedBy(own, ({ pod }) => pod).map((peer, turn) => ({
      name: `${node}#${turn}`,
      labels: labelsOf(peer, nodeOf),
      pod: peer.pod,
    })),
  );
  // By its pod's name, an endpoint has the same clients on every port and in both families.
  const byName = groupBy(
    candidates.filter(({ endpoint }) => isHealthy(endpoint)),
    ({ address, endpoint }) => endpoint.targetRef?.name ?? address,
  );
  const endpoints = [...byName].flatMap(([name, alike]) =>
    sortedBy(alike, ({ address, port }) => `${address} ${port}`).map(
      (candidate, turn): Placed & { candidate: ServiceEndpoint } => ({
        name: turn === 0 ? name : `${name}#${turn}`,
        labels: labelsOf(candidate.endpoint, nodeOf),
        candidate,
      }),
    ),
  );
  const subsets = assign(clients, endpoints, keys, factor);
  return new Map(
    clients.map(({ name, pod }) => [pod, (subsets.get(name) ?? []).map(({ candidate }) => candidate)]),
  );
}

/** Whether the cap decides the subsets. The default one does so only where the plain topology would pass it. */
export function binds(
  { cap, peers }: Omit<CappedSeat, "pod">,
  service: Service,
  candidates: ServiceEndpoint[],
  nodeOf: ClientNode["nodeOf"],
): boolean {
  if (!cap.isDefault) return true;
  const healthy = candidates.filter(({ endpoint }) => isHealthy(endpoint));
  const loads = new Map<ServiceEndpoint, number>();
  for (const alike of groupBy(peers, (peer) => peer.zone ?? labelsOf(peer, nodeOf)[ZONE_LABEL]).values()) {
    const near =
      tiersOf(service, healthy, { nodeName: alike[0]?.nodeName ?? "", nodeOf })[0]?.candidates ?? [];
    const shares = (alike.length / peers.length) * (healthy.length / near.length);
    for (const each of near) loads.set(each, (loads.get(each) ?? 0) + shares);
  }
  return [...loads.values()].some((load) => load > cap.factor + ROUNDING);
}

/** A sidecar's choice and its fallbacks. Under a cap its subset comes first, so probing and fallback work as without one. */
export function tiersUnder(
  seat: CappedSeat | undefined,
  service: Service,
  candidates: ServiceEndpoint[],
  from: ClientNode,
): Tier[] {
  const plain = tiersOf(service, candidates, from);
  if (!seat || !binds(seat, service, candidates, from.nodeOf)) return plain;
  const subset = subsetsUnder(seat.cap, seat.peers, candidates, from.nodeOf).get(seat.pod);
  if (!subset?.length) return plain;
  const members = new Set(subset);
  const same = plain.find(
    (tier) => tier.candidates.length === members.size && tier.candidates.every((each) => members.has(each)),
  );
  return same && same === plain[0]
    ? plain
    : [{ name: same?.name ?? "capped", candidates: subset, isCapped: true }, ...plain];
}
