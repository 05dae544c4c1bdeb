// What one Service's slices look like from this node. Pure.
import { uniqueBy } from "../../util/collections.js";
import type { ProbeTarget } from "../../util/prober.js";
import {
  byAddressFamily,
  endpointsOfPort,
  isReady,
  isTcp,
  tiersUnder,
  type CappedSeat,
  type ClientNode,
  type Endpoint,
  type EndpointSlice,
  type Service,
  type ServiceEndpoint,
  type Tier,
} from "../../routing/index.js";

export interface Narrowing {
  service: Service;
  slices: readonly EndpointSlice[];
  clientNode: ClientNode;
  /** Set for a Service with a load cap. */
  seat?: CappedSeat;
  /** The names of the Service's ports that a route uses. */
  routedPorts: ReadonlySet<string>;
  isDown: (target: ProbeTarget) => boolean;
}

export interface Narrowed {
  slices: EndpointSlice[];
  probes: ProbeTarget[];
}

// A larger tier is not probed: there, a dead pod costs no more of the traffic than it might without the filter.
const MAX_PROBED = 2;

export function narrow({ service, slices, clientNode, seat, routedPorts, isDown }: Narrowing): Narrowed {
  const ports = uniqueBy(
    slices.flatMap((slice) => slice.ports ?? []),
    ({ name, protocol }) => `${name ?? ""}/${protocol ?? "TCP"}`,
  );
  const choices = ports.flatMap((port) =>
    byAddressFamily(endpointsOfPort(slices, port))
      // With none that could take a request there is nothing to choose, and the list stays as the cluster has it.
      .filter((family) => family.some(({ endpoint }) => canServe(endpoint)))
      .map((family) => ({
        family,
        tiers: tiersUnder(seat, service, family, clientNode),
        isRouted: isTcp(port) && routedPorts.has(port.name ?? ""),
      })),
  );
  const probes = choices.flatMap(({ tiers, isRouted }) => (isRouted ? toProbe(tiers, isDown) : []));
  // A slice lists an endpoint once for all its ports, so one dead port hides it from them all.
  const dead = addressesOf(probes.filter(isDown));
  const near = addressesOf(choices.flatMap(({ tiers }) => nearestAlive(tiers, dead)));
  // By address, since a pod that moves between slices is in both for a moment.
  const judged = addressesOf(choices.flatMap(({ family }) => family));
  const isKept = ({ addresses: [address = ""] }: Endpoint): boolean =>
    near.has(address) || !judged.has(address);
  return {
    slices: slices.map((slice) => ({
      ...slice,
      endpoints: (slice.endpoints ?? []).filter(isKept).map(withoutHints),
    })),
    probes,
  };
}

function canServe(endpoint: Endpoint): boolean {
  const { serving = true, terminating = false } = endpoint.conditions ?? {};
  return isReady(endpoint) || (serving && terminating);
}

function addressesOf(targets: readonly ProbeTarget[]): Set<string> {
  return new Set(targets.map(({ address }) => address));
}

/** The endpoints whose health the choice rests on: each small tier, up to the first that answers. */
function toProbe(tiers: Tier[], isDown: Narrowing["isDown"]): ProbeTarget[] {
  // A lone endpoint has no fallback.
  if (new Set(tiers.flatMap(({ candidates }) => candidates)).size < 2) return [];
  const probed: ServiceEndpoint[] = [];
  for (const { candidates } of tiers) {
    const added = candidates.filter((candidate) => !probed.includes(candidate));
    if (added.length > MAX_PROBED) break;
    probed.push(...added);
    if (!added.every(isDown)) break;
  }
  return probed.map(({ address, port }) => ({ address, port }));
}

function nearestAlive(tiers: Tier[], dead: ReadonlySet<string>): ServiceEndpoint[] {
  for (const { candidates } of tiers) {
    const alive = candidates.filter(({ address }) => !dead.has(address));
    if (alive.length > 0) return alive;
  }
  // If everything seems dead, the fault more likely lies with the probe.
  return tiers[0]?.candidates ?? [];
}

/** A controller with zone routing of its own would narrow again, and could be left with nothing. */
function withoutHints(endpoint: Endpoint): Endpoint {
  return endpoint.hints ? { ...endpoint, hints: undefined } : endpoint;
}
