// What a Service's slices offer this pod, before the pods' health is counted. Pure.
import type { Endpoint, EndpointSlice, Service } from "../../routing/objects/objects.js";
import { findPortOrTarget, isReady, isTcp } from "../../routing/objects/services.js";
import { isTooLarge, portsIn } from "../../routing/sidecars/filter.js";
import { sidecarCapOf, type SidecarContext } from "../../routing/sidecars/input.js";
import {
  byAddressFamily,
  endpointsOfPort,
  type ClientNode,
  type ServiceEndpoint,
  type Tier,
} from "../../routing/topology/endpoint-choice.js";
import { tiersUnder, type Peer } from "../../routing/topology/load-cap/subsets.js";

/** The endpoints of one port and address family. */
export interface Offer {
  portName: string;
  family: ServiceEndpoint[];
  tiers: Tier[];
  /** A route uses the port, over TCP. */
  isRouted: boolean;
}

export interface Situation {
  offers: Offer[];
  /** It has a load cap, so no pod may be left to take over a neighbour's requests. */
  hasCap: boolean;
  awaitsPeers: boolean;
}

/** The controller's pods, with this one. Undefined if they cannot be told. */
export type Peers = readonly Peer[] | "changing" | undefined;

export interface SituationInputs {
  context: SidecarContext;
  clientNode: ClientNode;
  peers: Peers;
}

/** Why no situation is to be worked out for a Service, which is then left whole. */
export function whyUnjudged(
  service: Service,
  slices: readonly EndpointSlice[],
  { context, peers }: SituationInputs,
): "peers-unknown" | "too-large" | undefined {
  const cap = sidecarCapOf(context, service);
  if (cap && !cap.isDefault && !peers) return "peers-unknown";
  return isTooLarge(slices) ? "too-large" : undefined;
}

/** `service` has its Namespace's keys. */
export function situationOf(
  service: Service,
  slices: readonly EndpointSlice[],
  { context, clientNode, peers }: SituationInputs,
): Situation {
  const cap = sidecarCapOf(context, service);
  const capped =
    cap && typeof peers === "object" && context.pod
      ? { cap, peers, pod: context.pod.metadata.name }
      : undefined;
  const used = [...context.view.routesTo(service)].flatMap(
    ({ backend }) => findPortOrTarget(service, backend.port) ?? [],
  );
  const routed = new Set(used.map(({ name }) => name ?? ""));
  const offers = portsIn(slices).flatMap((port) =>
    byAddressFamily(endpointsOfPort(slices, port))
      // With none that could take a request there is nothing to choose.
      .filter((family) => family.some(({ endpoint }) => canServe(endpoint)))
      .map((family) => ({
        portName: port.name ?? "",
        family,
        tiers: tiersUnder(capped, service, family, clientNode),
        isRouted: isTcp(port) && routed.has(port.name ?? ""),
      })),
  );
  return {
    offers,
    hasCap: cap !== undefined && peers !== undefined,
    awaitsPeers: cap !== undefined && peers === "changing",
  };
}

function canServe(endpoint: Endpoint): boolean {
  const { serving = true, terminating = false } = endpoint.conditions ?? {};
  return isReady(endpoint) || (serving && terminating);
}

/** The same on each of a pod's ports. */
export function podKeyOf({ address, endpoint }: ServiceEndpoint): string {
  return `${address} ${endpoint.nodeName ?? ""}`;
}

export function podsOf(endpoints: readonly ServiceEndpoint[]): Set<string> {
  return new Set(endpoints.map(podKeyOf));
}

/** All that the Service's topology allows, nearest first. */
export function allowedIn({ tiers }: Offer): ServiceEndpoint[] {
  return [...new Set(tiers.flatMap(({ candidates }) => candidates))];
}
