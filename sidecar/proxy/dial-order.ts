// The addresses that the proxy tries for one request, in order.
import type { ServiceEndpoint } from "../../routing/index.js";
import type { ProbeTarget } from "../../util/prober.js";
import type { NearnessChoice } from "../health/nearness.js";
import { allowedIn, podKeyOf, type Offer } from "../health/situation.js";

/** The endpoints behind one Service port, as seen from this node. */
export interface DialOrder {
  tier: string;
  /** The ClusterIP would do as well. Not under a cap, since a few pooled connections do not spread evenly. */
  isPlain: boolean;
  nearest: ServiceEndpoint[];
  /** For when the nearest cannot be reached, in order. */
  further: ServiceEndpoint[];
  turn: number;
}

export const NOWHERE: DialOrder = { tier: "none", isPlain: true, nearest: [], further: [], turn: 0 };

const MAX_ATTEMPTS = 3;

export function dialOrderOf(
  offer: Offer,
  nearest: ServiceEndpoint[],
  { state, avoided }: NearnessChoice,
  hasCap: boolean,
): DialOrder {
  const kept = new Set(nearest);
  const rest = allowedIn(offer).filter((each) => !kept.has(each));
  const tier = offer.tiers.find(
    ({ candidates }) => candidates.filter((each) => kept.has(each)).length === kept.size,
  );
  return {
    tier: (tier ?? offer.tiers.at(-1))?.name ?? "none",
    isPlain: !hasCap && (state === "near" || state === "whole") && avoided.size === 0,
    nearest,
    further: rest.toSorted((a, b) => Number(avoided.has(podKeyOf(a))) - Number(avoided.has(podKeyOf(b)))),
    turn: 0,
  };
}

/**
 * kube-proxy would send a second attempt to the same dead pod, so that goes to the endpoints themselves. The near ones
 * may all be on one dead node, so the last attempt goes further.
 */
export function attemptsFor(order: DialOrder, clusterIp: ProbeTarget | undefined): ProbeTarget[] {
  const { nearest, further } = order;
  const turn = order.turn++;
  const attempts = clusterIp ? [clusterIp] : [];
  const room = MAX_ATTEMPTS - attempts.length - Math.min(further.length, 1);
  for (let step = 0; step < Math.min(room, nearest.length); step++) {
    const next = nearest[(turn + step) % nearest.length];
    if (next) attempts.push(next);
  }
  return attempts.concat(further.slice(0, MAX_ATTEMPTS - attempts.length));
}
