// Backends of limited capacity, laid out 1/1/4 over the zones, and what a controller with a pod in each zone does to them.
import type { V1TopologySpreadConstraint } from "@kubernetes/client-node";
import type { ReportedRoute } from "../../../commands/audit/report.js";
import type { LoadOptions, Sample } from "../programs/load.js";
import type { Cluster } from "./cluster.js";
import { backend } from "./fixtures.js";
import { parseKey, type Manifest } from "./kinds.js";
import { failures, load } from "./load.js";
import type { NodeName } from "./network.js";
import { runTrace } from "./trace.js";

export const CAP = 1.25;
export const CAPPED = { "nearhop.dev/max-load": String(CAP) };
export const UNCAPPED = { "nearhop.dev/accept": "overload" };
export const SKEWED = { n1: 1, n3: 1, n4: 4 };
export const SKEWED_PODS = 6;
/** For each route, over all controller pods. */
export const ROUTE_PER_SECOND = 72;
// A balancer's turns come out even but for a few requests.
const TOLERANCE = 0.04;

export interface ZoneEntry {
  pod: string;
  zone: string;
  url: string;
}

export interface Measured {
  sent: number;
  failed: number;
  leavesZone: number;
  /** Each backend's share of the requests, with those that it refused. */
  byPod: Record<string, number>;
  /** In even shares. */
  busiest: number;
}

/** A Deployment on each node, all with the `app` label of `key`. */
export function backendsOn(key: string, counts: Partial<Record<NodeName, number>>, version = 0): Manifest[] {
  return Object.entries(counts).map(([node, replicas]) =>
    backend("Deployment", `${key}-${node}`, {
      app: parseKey(key).name,
      node: node as NodeName,
      replicas,
      annotations: { version: String(version) },
      // A controller's default throttle races a shorter hook, with or without a cap.
      container: { lifecycle: { preStop: { sleep: { seconds: 5 } } } },
    }),
  );
}

/** Counted for each revision, so that a rollout ends as it began. */
export function oneInEachZone(matchLabels: Record<string, string>): V1TopologySpreadConstraint[] {
  return [
    {
      maxSkew: 1,
      topologyKey: "topology.kubernetes.io/zone",
      whenUnsatisfiable: "DoNotSchedule",
      labelSelector: { matchLabels },
      matchLabelKeys: ["pod-template-hash"],
    },
  ];
}

/** The path at which a route's requests come to this fraction of what the six backends can take. */
export function pathAt(utilisation: number): string {
  return `/?capacity=${ROUTE_PER_SECOND / SKEWED_PODS / utilisation}`;
}

/** The ready pods behind port 80 or 443 of a controller's Service, as a load balancer would reach them. */
export async function entriesOf({ api }: Cluster, service: string, hasTls = false): Promise<ZoneEntry[]> {
  const [scheme, wanted] = hasTls ? ["https", 443] : ["http", 80];
  const { namespace, name } = parseKey(service);
  const named = (await api.get("Service", service)).spec?.ports?.find(({ port }) => port === wanted)?.name;
  const slices = await api.list("EndpointSlice", namespace, `kubernetes.io/service-name=${name}`);
  return slices
    .flatMap(({ endpoints, ports }) =>
      (endpoints ?? [])
        .filter(({ conditions }) => conditions?.ready)
        .map(({ addresses, targetRef, zone = "" }) => ({
          pod: `${namespace}/${targetRef?.name}`,
          zone,
          url: `${scheme}://${addresses[0]}:${ports?.find((each) => each.name === named)?.port}`,
        })),
    )
    .sort((a, b) => a.zone.localeCompare(b.zone));
}

/** Sends an equal part of a route's requests to each entry. */
export async function measure(
  { network }: Cluster,
  entries: ZoneEntry[],
  options: Omit<LoadOptions, "url">,
): Promise<Measured> {
  const perSecond = ROUTE_PER_SECOND / entries.length;
  const sendTo = async ({ url, zone }: ZoneEntry) =>
    (await load({ url, perSecond, resends: true, timeoutMs: 10_000, ...options })).map((each) => ({
      ...each,
      zone,
    }));
  const samples = (await Promise.all(entries.map(sendTo))).flat();
  const shareOf = (some: Sample[]) => some.length / samples.length;
  const pods = [...new Set(samples.flatMap(({ pod }) => pod ?? []))];
  const byPod = Object.fromEntries(
    pods.map((name) => [name, shareOf(samples.filter(({ pod }) => pod === name))]),
  );
  return {
    sent: samples.length,
    failed: failures(samples).length,
    leavesZone: shareOf(samples.filter(({ node, zone }) => node && network.node(node).zone !== zone)),
    byPod,
    busiest: Math.max(...Object.values(byPod)) * SKEWED_PODS,
  };
}

/** Throws unless two shares of a route's requests agree. */
export function expectShare(
  what: string,
  actual: number | undefined,
  wanted: number,
  tolerance = TOLERANCE,
): void {
  if (!(Math.abs((actual ?? NaN) - wanted) <= tolerance))
    throw new Error(`${what} is ${actual}, not ${wanted}.`);
}

export function expectForecast(
  route: ReportedRoute | undefined,
  { leavesZone, busiest }: Measured,
  tolerance?: number,
): void {
  expectShare(
    `The forecast of what leaves the zone on ${route?.name}`,
    route?.forecast?.leavesZone.now,
    leavesZone,
    tolerance,
  );
  expectShare(
    `The forecast for the busiest pod of ${route?.name}`,
    route?.forecast?.busiestPod.now,
    busiest / SKEWED_PODS,
    tolerance,
  );
}

/** Through each entry, trace finds the route honoured, and predicts the pods that answer. */
export async function expectTraced(cluster: Cluster, route: string, entries: ZoneEntry[]): Promise<void> {
  for (const { url, zone } of entries) {
    const { codes, landed } = await runTrace(cluster, [
      route,
      "--url",
      url,
      ...(url.startsWith("https:") ? ["--insecure"] : []),
      "--no-probe",
      "--request-timeout",
      "30",
    ]);
    expect({ zone, codes }).toEqual({ zone, codes: ["honoured"] });
    for (const { pod, requests, predicted } of landed)
      expectShare(
        `From zone ${zone}, trace's prediction for ${pod}`,
        predicted,
        requests / 200,
        requests > 0 ? 0.15 : 0,
      );
  }
}
