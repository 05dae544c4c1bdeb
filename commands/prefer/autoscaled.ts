// What locality would do to a Service at the other sizes that its autoscaler allows.
import {
  askedChooser,
  identityOf,
  MAX_LOAD,
  OVERLOAD_FACTOR,
  ROUNDING,
  spreadOf,
  type KnownRoute,
  type Reason,
  type ServiceEndpoint,
} from "../../routing/index.js";
import { groupBy } from "../../util/collections.js";
import type { Forecast } from "../audit/forecast/forecast.js";
import { leftOut } from "./asking.js";

// Past this, spreading the pods takes long and finds nothing new.
const MAX_PODS = 1_000;
// One pod more or less in a zone matters only while there are few.
const MAX_SIZES = 30;

/** At each size the pods are taken to be spread as evenly as they can be, so a real cluster does no better. */
export function overloadInRange(route: KnownRoute, { sources, backends }: Forecast): Reason | undefined {
  const { live } = route.service;
  const range = route.layout.rangeOf(live);
  if (!range || route.cap) return undefined;
  const busiestFirst = route.layout.sourcesOf(route.instance, "zone").toSorted((a, b) => b.share - a.share);
  const places = [
    ...busiestFirst,
    ...sources,
    ...backends.map(({ endpoint }) => ({ ...endpoint, node: endpoint.nodeName })),
  ];
  const zones = [...groupBy(places, ({ zone }) => zone)].map(([zone, own]) => ({
    zone,
    nodes: [...new Set(own.map(({ node }) => node))],
  }));
  const podAt = (index: number): ServiceEndpoint => {
    const { zone, nodes = [] } = zones[index % zones.length] ?? {};
    const nodeName = nodes[Math.floor(index / zones.length) % nodes.length];
    return { address: String(index), port: 0, endpoint: { addresses: [String(index)], zone, nodeName } };
  };
  for (let size = range.min; size <= Math.min(range.max, range.min + MAX_SIZES, MAX_PODS); size++) {
    const pods = Array.from({ length: size }, (_, index) => podAt(index));
    const factor = spreadOf(sources, askedChooser(route, pods)).busiestPod * size;
    if (factor <= OVERLOAD_FACTOR + ROUNDING) continue;
    return leftOut(
      `the autoscaler of ${identityOf(live)} may run ${size} pods, and one would then take ${Number(factor.toFixed(1))} times an even share.`,
      `Raise its minReplicas past that, or give the controller the filter and the Service ${MAX_LOAD}: "${OVERLOAD_FACTOR}".`,
    );
  }
  return undefined;
}
