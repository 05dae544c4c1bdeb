// A small cluster as plain facts, and what a controller on n1 should see of it. It uses none of the product's rules.
import { HOSTNAME } from "../support/objects.js";

export interface PodFact {
  address: string;
  node: string;
  isReady: boolean;
}

export interface Facts {
  racks: Record<string, string>;
  /** A Service that is missing here does not exist. */
  keys: Record<string, string[] | undefined>;
  isRouted: Record<string, boolean>;
  slices: Record<string, { service: string; pods: PodFact[] } | undefined>;
  dead: Set<string>;
  isActive: boolean;
}

/** The addresses in each slice. */
export function expectedSlices(facts: Facts): Record<string, string[]> {
  const expected: Record<string, string[]> = {};
  for (const [name, slice] of Object.entries(facts.slices)) {
    if (!slice) continue;
    const shown = shownPods(facts, slice.service);
    expected[name] = slice.pods.filter((pod) => shown.includes(pod)).map(({ address }) => address);
  }
  return expected;
}

export function shownPods(
  { racks, keys, isRouted, slices, dead, isActive }: Facts,
  service: string,
): PodFact[] {
  const all = Object.values(slices).flatMap((slice) => (slice?.service === service ? slice.pods : []));
  const ready = all.filter(({ isReady }) => isReady);
  const chain = keys[service];
  if (!isActive || !chain?.length || !isRouted[service] || ready.length === 0) return all;

  const isWithin = (key: string, { node }: PodFact) =>
    key === "*" || (key === HOSTNAME ? node === "n1" : racks[node] === racks.n1);
  const tiers = chain
    .map((key) => ready.filter((pod) => isWithin(key, pod)))
    .filter(({ length }) => length > 0);
  let foundDead: PodFact[] = [];
  for (const tier of tiers) {
    const left = tier.filter((pod) => !foundDead.includes(pod));
    if (new Set(left.map(({ node }) => node)).size > 2) return left;
    const alive = left.filter(({ address }) => !dead.has(address));
    if (alive.length > 0) return alive;
    foundDead = tier;
  }
  return tiers[0] ?? [];
}
