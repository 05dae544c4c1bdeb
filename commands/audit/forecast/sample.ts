// Planning a cap takes time for each controller pod, and its effect hardly changes once they far outnumber the backends.
import { groupBy } from "../../../util/collections.js";
import type { TrafficSource } from "../../../routing/index.js";

// Keeps each zone's share of the requests to within one point.
const SMALLEST_SAMPLE = 100;
const PODS_FOR_EACH_BACKEND = 10;

/** Sources of equal shares, thinned evenly in each zone. Undefined where there are too few to thin. */
export function sampleOf(sources: readonly TrafficSource[], backends: number): TrafficSource[] | undefined {
  const size = Math.max(SMALLEST_SAMPLE, backends * PODS_FOR_EACH_BACKEND);
  if (sources.length <= size) return undefined;
  const byZone = ([] as TrafficSource[]).concat(...groupBy(sources, ({ zone }) => zone).values());
  return Array.from(
    { length: size },
    (_, index) => byZone[Math.floor(((index + 0.5) * byZone.length) / size)],
  )
    .filter((source) => source !== undefined)
    .map((source) => ({ ...source, share: 1 / size }));
}
