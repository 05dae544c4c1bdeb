// Which Services a change outdates, and what each one's state machine then chooses.
import { affectedBy, type CacheChange } from "../../routing/facts/affected.js";
import { serviceFactsOf } from "../../routing/facts/service.js";
import {
  namespaceOf,
  serviceKeyOf,
  type EndpointSlice,
  type KubeObject,
  type Service,
} from "../../routing/objects/objects.js";
import { whyUnfiltered } from "../../routing/sidecars/filter.js";
import type { SidecarContext } from "../../routing/sidecars/input.js";
import { endpointsOfPort, type ClientNode } from "../../routing/topology/endpoint-choice.js";
import { isStrict } from "../../routing/topology/locality.js";
import { sortedBy } from "../../util/collections.js";
import type { NearnessChoice } from "../health/nearness.js";
import { situationOf, whyUnjudged, type Offer, type SituationInputs } from "../health/situation.js";
import type { HealthTracker } from "../health/tracker.js";

export interface ChoiceInputs extends SituationInputs {
  /** False leaves every Service whole. */
  narrows: boolean;
  health: Pick<HealthTracker, "choose" | "leaveWhole" | "forget">;
  /** A Service for which choosing throws is left whole. */
  onError: (error: unknown, service: string) => void;
}

export interface Chosen extends Pick<NearnessChoice, "kept" | "avoided"> {
  offers: Offer[];
  isStrict: boolean;
}

export interface ServiceChoice {
  /** NAMESPACE/NAME. A slice that names no Service has a key of its own. */
  key: string;
  service?: Service;
  slices: EndpointSlice[];
  /** Unset for one that is left whole. */
  chosen?: Chosen;
}

export class ServiceChoices {
  /** The Services whose endpoints the sidecar chooses. */
  readonly narrowed = new Set<string>();
  /** For each key that has an object, the names of the Nodes that were looked up for it, found or not. */
  private readonly known = new Map<string, string[]>();
  private outdated = new Set<string>();
  private changes: CacheChange[] = [];
  private isAllOutdated = true;

  noteChange(...change: CacheChange): void {
    if (!this.isAllOutdated) this.changes.push(change);
    for (const object of change) if (object?.kind === "EndpointSlice") this.outdate(groupOf(object));
  }

  outdate(key?: string): void {
    if (key === undefined) this.isAllOutdated = true;
    else this.outdated.add(key);
  }

  /** Chooses again for what is outdated, and returns what `use` makes of each. After an error, the same is still outdated. */
  chooseAgain<T>(inputs: ChoiceInputs, use: (choice: ServiceChoice) => T): [key: string, result: T][] {
    const results = Array.from(this.outdatedKeys(inputs.context), (key): [string, T] => [
      key,
      use(this.choose(key, inputs)),
    ]);
    this.outdated = new Set();
    this.isAllOutdated = false;
    return results;
  }

  private outdatedKeys({ view }: SidecarContext): Set<string> {
    const keys = this.outdated;
    const affected = affectedBy(this.changes.splice(0), view);
    for (const key of affected.services) keys.add(key);
    if (affected.nodes.size > 0)
      for (const [key, nodes] of this.known)
        if (nodes.some((name) => affected.nodes.has(name))) keys.add(key);
    this.isAllOutdated ||= affected.isEverything || affected.hasPods;
    if (!this.isAllOutdated) return keys;
    for (const key of this.known.keys()) keys.add(key);
    for (const object of [...view.list("Service"), ...view.list("EndpointSlice")]) keys.add(groupOf(object));
    return keys;
  }

  private choose(key: string, inputs: ChoiceInputs): ServiceChoice {
    const { service, slices } = objectsOf(key, inputs.context);
    const nodes = new Set<string>();
    const nodeOf: ClientNode["nodeOf"] = (node) => {
      nodes.add(node);
      return inputs.clientNode.nodeOf(node);
    };
    const clientNode = { ...inputs.clientNode, nodeOf };
    if (!service) inputs.health.forget(key);
    const chosen = service && chooseSafely(service, slices, { ...inputs, clientNode });
    if (service || slices.length > 0) this.known.set(key, [...nodes]);
    else this.known.delete(key);
    if (chosen) this.narrowed.add(key);
    else this.narrowed.delete(key);
    return { key, service, slices, chosen };
  }
}

function objectsOf(key: string, { view }: SidecarContext): Pick<ServiceChoice, "service" | "slices"> {
  const [namespace = "", name = "", loneSlice] = key.split("/");
  const lone = loneSlice === undefined ? undefined : view.get("EndpointSlice", namespace, loneSlice);
  const slices =
    lone && groupOf(lone) === key
      ? [lone]
      : sortedBy(view.slicesOf(namespace, name), ({ metadata }) => metadata.name);
  return { service: view.get("Service", namespace, name), slices };
}

function groupOf(object: KubeObject): string {
  return serviceKeyOf(object) ?? `${namespaceOf(object)}//${object.metadata.name}`;
}

function chooseSafely(service: Service, slices: EndpointSlice[], inputs: ChoiceInputs): Chosen | undefined {
  const { context, narrows, health, onError } = inputs;
  const key = groupOf(service);
  try {
    const facts = serviceFactsOf(service, context.view);
    if (facts.locality.request === undefined) {
      health.forget(key);
      return undefined;
    }
    const cause = narrows
      ? (whyUnfiltered(context, facts)?.code ?? whyUnjudged(facts.withKeys, slices, inputs))
      : "the sidecar is standing aside";
    if (cause === undefined) {
      const situation = situationOf(facts.withKeys, slices, inputs);
      const { kept, avoided } = health.choose(key, situation);
      return { offers: situation.offers, kept, avoided, isStrict: isStrict(facts.locality) };
    }
    health.leaveWhole(key, cause, endpointsOfPort(slices, service.spec?.ports?.[0] ?? {}));
  } catch (error) {
    health.forget(key);
    onError(error, key);
  }
  return undefined;
}
