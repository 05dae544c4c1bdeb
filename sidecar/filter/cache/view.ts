// The filtered view: cache in, changes out.
import type { Endpoint, EndpointSlice } from "../../../routing/objects/objects.js";
import { ServiceChoices, type ChoiceInputs, type Chosen, type ServiceChoice } from "../../worker/choices.js";
import { changesBetween, endpointsOf, type ObjectChange, type ServiceObjects } from "./changes.js";

export interface ViewInputs extends ChoiceInputs {
  /** Told of each Service that was worked out: its slices as the cluster has them, or none if nothing is hidden. */
  onWhole?: (service: string, slices: readonly EndpointSlice[]) => void;
}

export class FilteredView extends ServiceChoices {
  /** Few controllers read the older kind, so it is built only once one has asked. */
  includesEndpoints = false;
  private readonly shown = new Map<string, ServiceObjects>();

  /** Brings what is outdated up to date. A client that applies the changes in order is never left with nothing. */
  refresh(inputs: ViewInputs): ObjectChange[] {
    const computed = this.chooseAgain(inputs, (choice) => this.compute(choice, inputs));
    return changesBetween(computed.map(([key, after]) => ({ before: this.replace(key, after), after })));
  }

  /** Returns what was shown until now. */
  private replace(key: string, after: ServiceObjects): ServiceObjects {
    const before = this.shown.get(key) ?? { slices: [] };
    if (after.slices.length > 0 || after.endpoints) this.shown.set(key, after);
    else this.shown.delete(key);
    return before;
  }

  private compute(
    { key, service, slices: stored, chosen }: ServiceChoice,
    inputs: ViewInputs,
  ): ServiceObjects {
    const slices = chosen ? narrow(stored, chosen) : stored;
    inputs.onWhole?.(key, countOf(slices) < countOf(stored) ? stored : []);
    const hasEndpoints = this.includesEndpoints && service && (slices.length > 0 || service.spec?.selector);
    return { slices, endpoints: hasEndpoints ? endpointsOf(service, slices) : undefined };
  }
}

function countOf(slices: readonly EndpointSlice[]): number {
  return slices.reduce((count, { endpoints }) => count + (endpoints?.length ?? 0), 0);
}

/**
 * What one Service's slices look like from this node. An endpoint that was in no offer stays, so a list without a
 * usable one is as the cluster has it.
 */
function narrow(slices: readonly EndpointSlice[], { offers, kept }: Chosen): EndpointSlice[] {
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
