import { abbreviated } from "../../util/collections.js";
import { isReady } from "./endpoint-choice.js";
import type { Locality } from "./locality.js";
import type { Endpoint, EndpointSlice } from "../objects/objects.js";
import type { Reason } from "../plan/reasons.js";

/** Says when the slices lack the hints that the Service asked for. Without slices there is nothing to judge. */
export function hintProblems(locality: Locality, slices: Iterable<EndpointSlice>): Reason[] {
  if (locality.isNodeLocal || !(locality.isAuto || locality.distribution)) return [];
  const ready = [...slices].flatMap((slice) => slice.endpoints ?? []).filter(isReady);
  const unhinted = ready.filter(({ hints }) => !hints?.forZones?.length);
  if (unhinted.length === 0) return [];

  const zoneless = unhinted.filter(({ zone }) => !zone);
  const cause = zoneless.length > 0 ? `node ${nodeNames(zoneless)} has no zone label` : undefined;
  if (locality.isAuto) {
    const why =
      cause ?? `it needs labelled nodes and enough ready endpoints (${ready.length} now) to balance zones`;
    return [{ code: "auto-no-hints", message: `Auto yields no hints, so traffic goes anywhere: ${why}.` }];
  }
  if (cause === undefined) return [];
  return [{ code: "hints-missing", message: `Zone routing is off for the whole Service, because ${cause}.` }];
}

function nodeNames(endpoints: Endpoint[]): string {
  return abbreviated([...new Set(endpoints.map(({ nodeName }) => nodeName ?? "(unnamed)"))].sort());
}
