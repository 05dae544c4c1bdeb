// What one Service's slices look like from this node. Pure.
import type { Endpoint, EndpointSlice } from "../../routing/index.js";
import type { NearnessChoice } from "../health/nearness.js";
import type { Situation } from "../health/situation.js";

/** An endpoint that was in no offer stays, so a list without a usable one is as the cluster has it. */
export function narrow(
  slices: readonly EndpointSlice[],
  { offers }: Situation,
  { kept }: NearnessChoice,
): EndpointSlice[] {
  const near = new Set(kept.flat().map(({ address }) => address));
  // By address, since a pod that moves between slices is in both for a moment.
  const judged = new Set(offers.flatMap(({ family }) => family.map(({ address }) => address)));
  const isKept = ({ addresses: [address = ""] }: Endpoint): boolean =>
    near.has(address) || !judged.has(address);
  return slices.map((slice) => ({
    ...slice,
    endpoints: (slice.endpoints ?? []).filter(isKept).map(withoutHints),
  }));
}

/** A controller with zone routing of its own would narrow again, and could be left with nothing. */
function withoutHints(endpoint: Endpoint): Endpoint {
  return endpoint.hints ? { ...endpoint, hints: undefined } : endpoint;
}
