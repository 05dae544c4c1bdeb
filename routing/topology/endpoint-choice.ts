import { groupBy } from "../../util/collections.js";
import { HOSTNAME_LABEL, ZONE_LABEL } from "../objects/keys.js";
import type { Endpoint, EndpointSlice, Node, Service, ServicePort, StringMap } from "../objects/objects.js";
import { isNodeLocal } from "../objects/services.js";
import { ANYWHERE, topologyKeysOf } from "./topology-keys.js";

/** One endpoint behind one Service port. */
export interface ServiceEndpoint {
  address: string;
  port: number;
  endpoint: Endpoint;
}

/** Endpoints that are equally near. `name` is "node", "zone", "any" or a label key. */
export interface Tier {
  name: string;
  candidates: ServiceEndpoint[];
}

/** The node that a choice is made for, and a way to look up the others. */
export interface ClientNode {
  nodeName: string;
  nodeOf: (name: string) => Node | undefined;
}

export function isReady({ conditions }: Endpoint): boolean {
  return conditions?.ready ?? true;
}

function isDraining({ conditions }: Endpoint): boolean {
  return (conditions?.serving ?? true) && conditions?.terminating === true;
}

export function endpointsOfPort(
  slices: Iterable<EndpointSlice>,
  servicePort: Partial<ServicePort>,
): ServiceEndpoint[] {
  const distinct = new Map<string, ServiceEndpoint>();
  for (const slice of slices) {
    const port = slice.ports?.find(
      ({ name, protocol }) =>
        (name ?? "") === (servicePort.name ?? "") && (protocol ?? "TCP") === (servicePort.protocol ?? "TCP"),
    )?.port;
    if (port === undefined || slice.addressType === "FQDN") continue;
    for (const endpoint of slice.endpoints ?? []) {
      const [address] = endpoint.addresses;
      if (address === undefined) continue;
      const key = `${address} ${port}`;
      const earlier = distinct.get(key);
      if (!earlier || earlier.endpoint.conditions?.terminating)
        distinct.set(key, { address, port, endpoint });
    }
  }
  return [...distinct.values()];
}

/** kube-proxy chooses for each address family by itself. */
export function byAddressFamily(candidates: ServiceEndpoint[]): ServiceEndpoint[][] {
  return [...groupBy(candidates, ({ address }) => address.includes(":")).values()];
}

/** Those of the family that the Service is dialled in: its ClusterIP's or its first, if it has any endpoint there. */
export function inPrimaryFamily({ spec }: Service, endpoints: ServiceEndpoint[]): ServiceEndpoint[] {
  const isV6 = spec?.clusterIP?.includes(":") || spec?.ipFamilies?.[0] === "IPv6";
  const families = byAddressFamily(endpoints);
  return families.find(([first]) => first?.address.includes(":") === isV6) ?? families[0] ?? [];
}

/** The choice and its fallbacks within one address family, nearest first. No tier is empty. */
export function tiersOf(service: Service, candidates: ServiceEndpoint[], from: ClientNode): Tier[] {
  const ready = candidates.filter(({ endpoint }) => isReady(endpoint));
  const draining = candidates.filter(({ endpoint }) => !isReady(endpoint) && isDraining(endpoint));
  const keys = topologyKeysOf(service)?.keys;
  let tiers: Tier[];
  if (isNodeLocal(service)) {
    tiers = [ready, draining].map((pool) => ({
      name: "node",
      candidates: pool.filter(({ endpoint }) => endpoint.nodeName === from.nodeName),
    }));
  } else if (keys) {
    tiers = [...tiersByKeys(keys, ready, from), ...tiersByKeys(keys, draining, from)];
  } else {
    tiers = [...tiersByHints(ready, from), { name: "any", candidates: draining }];
  }
  return tiers.filter((tier) => tier.candidates.length > 0);
}

function tiersByHints(ready: ServiceEndpoint[], { nodeName, nodeOf }: ClientNode): Tier[] {
  // One ready endpoint without a hint turns that whole level off.
  const hinted = (level: "forNodes" | "forZones", own: string | undefined): ServiceEndpoint[] =>
    ready.every(({ endpoint }) => endpoint.hints?.[level]?.length)
      ? ready.filter(({ endpoint }) => endpoint.hints?.[level]?.some(({ name }) => name === own))
      : [];
  return [
    { name: "node", candidates: hinted("forNodes", nodeName) },
    { name: "zone", candidates: hinted("forZones", nodeOf(nodeName)?.metadata.labels?.[ZONE_LABEL]) },
    { name: "any", candidates: ready },
  ];
}

const TIER_NAMES = new Map([
  [HOSTNAME_LABEL, "node"],
  [ZONE_LABEL, "zone"],
]);

function tiersByKeys(keys: string[], pool: ServiceEndpoint[], { nodeName, nodeOf }: ClientNode): Tier[] {
  const own = nodeOf(nodeName)?.metadata.labels;
  const labelsOf = ({ nodeName: name, zone }: Endpoint): Partial<StringMap> | undefined =>
    (name === undefined ? undefined : nodeOf(name)?.metadata.labels) ?? {
      [HOSTNAME_LABEL]: name,
      [ZONE_LABEL]: zone,
    };
  return keys.map((key) => {
    if (key === ANYWHERE) return { name: "any", candidates: pool };
    const matching =
      own && Object.hasOwn(own, key)
        ? pool.filter(({ endpoint }) => labelsOf(endpoint)?.[key] === own[key])
        : [];
    return { name: TIER_NAMES.get(key) ?? key, candidates: matching };
  });
}
