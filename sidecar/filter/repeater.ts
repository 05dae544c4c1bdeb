// ingress-nginx's workers tell changes apart by the second of the clock in which they came, so with a raised sync
// rate they can miss the later of two for good. Any change in a later second makes them read everything again.
import { getOrAdd } from "../../util/collections.js";
import { isReady, type EndpointSlice } from "../../routing/index.js";
import type { ObjectChange } from "./changes.js";

// The later ones are for a change that waited behind a reload.
const SECONDS_LATER = [1, 2, 5];
// A timer may fire a little early by the wall clock.
const MARGIN_MS = 5;

/** Names each changed Service again at the start of some later seconds. */
export class Repeater {
  private readonly due = new Map<number, { services: Set<string>; timer: NodeJS.Timeout }>();

  constructor(private readonly repeat: (services: ReadonlySet<string>) => void) {}

  note(service: string): void {
    for (const later of SECONDS_LATER) {
      const second = Math.floor(Date.now() / 1000) + later;
      const batch = getOrAdd(this.due, second, () => {
        const services = new Set<string>();
        const fire = (): void => {
          this.due.delete(second);
          this.repeat(services);
        };
        return { services, timer: setTimeout(fire, second * 1000 + MARGIN_MS - Date.now()) };
      });
      batch.services.add(service);
    }
  }

  stop(): void {
    for (const { timer } of this.due.values()) clearTimeout(timer);
    this.due.clear();
  }
}

/** A change that routes nothing differently: ingress-nginx compares the version in a targetRef, and never uses it. */
export function restamp(slices: readonly EndpointSlice[], resourceVersion: string): ObjectChange[] {
  const slice = slices.find(({ endpoints }) => endpoints?.some(isReady));
  if (!slice) return [];
  const endpoints = slice.endpoints?.map((each) => ({
    ...each,
    targetRef: { ...each.targetRef, resourceVersion },
  }));
  const object = { ...slice, endpoints };
  return [{ object }];
}
