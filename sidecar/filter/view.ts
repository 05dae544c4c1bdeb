// The filtered view: cache in, changes out. No I/O and no clock.
import { sortedBy } from "../../util/collections.js";
import {
  backendsOf,
  changesNamespaceRules,
  findPortOrTarget,
  hasIndirectBackends,
  heirsOf,
  isRouteObject,
  loadCapOf,
  namespaceOf,
  serviceKeyOf,
  usesOf,
  whyUnfiltered,
  withNamespaceKeys,
  type ClientNode,
  type EndpointSlice,
  type KnownObject,
  type KubeObject,
  type LoadCap,
  type Peer,
  type RouteObject,
  type Service,
  type SidecarContext,
} from "../../routing/index.js";
import { changesBetween, type ObjectChange, type ServiceObjects } from "./changes.js";
import { endpointsOf } from "./endpoints.js";
import type { ProbeTarget } from "../../util/prober.js";
import { narrow, type Narrowed } from "./narrow.js";

export interface ViewInputs {
  context: SidecarContext;
  clientNode: ClientNode;
  /** Undefined while the controller's own pod is not among them. */
  peers?: readonly Peer[];
  /** False shows every endpoint. */
  narrows: boolean;
  isDown: (target: ProbeTarget) => boolean;
  /** A Service whose filtering throws is shown whole. */
  onError: (error: unknown, service: string) => void;
  /** Told of each Service that was worked out: its slices as the cluster has them, or none if nothing is hidden. */
  onWhole?: (service: string, slices: readonly EndpointSlice[]) => void;
}

interface Shown extends ServiceObjects {
  /** Set while it is narrowed. */
  probes?: ProbeTarget[];
  /** The names of the Nodes that were looked up for it, found or not. */
  nodes?: string[];
  isCapped?: boolean;
}

export class FilteredView {
  /** Few controllers read the older kind, so it is built only once one has asked. */
  includesEndpoints = false;
  private readonly shown = new Map<string, Shown>();
  private readonly narrowed = new Map<string, ProbeTarget[]>();
  private outdated = new Set<string>();
  private readonly changedNodes = new Set<string>();
  private changedRoutes: RouteObject[] = [];
  private isAllOutdated = true;

  /** For each narrowed Service, what to probe. */
  get probes(): ReadonlyMap<string, readonly ProbeTarget[]> {
    return this.narrowed;
  }

  /** The Service's slices as the controller sees them. */
  slicesOf(service: string): readonly EndpointSlice[] {
    return this.shown.get(service)?.slices ?? [];
  }

  /** Notes which Services a change in the cache can affect. */
  noteChange(before: KnownObject | undefined, after: KnownObject | undefined): void {
    for (const object of [before, after]) {
      if (!object) continue;
      if (object.kind === "Service" || object.kind === "EndpointSlice") this.outdate(groupOf(object));
      else if (object.kind === "Node") this.changedNodes.add(object.metadata.name);
      else if (object.kind === "Namespace") this.isAllOutdated ||= changesNamespaceRules(before, after);
      else if (isRouteObject(object) && !hasIndirectBackends(object) && backendsOf(object).length > 0) {
        this.changedRoutes.push(object);
        for (const { namespace, service } of backendsOf(object)) this.outdate(`${namespace}/${service}`);
      } else this.isAllOutdated = true;
    }
  }

  outdate(key?: string): void {
    if (key === undefined) this.isAllOutdated = true;
    else this.outdated.add(key);
  }

  /** Marks the Services with a load cap as outdated, after a change of peers. */
  outdateCapped(): void {
    for (const [key, { isCapped }] of this.shown) if (isCapped) this.outdated.add(key);
  }

  /** Brings what is outdated up to date. A client that applies the changes in order is never left with nothing. */
  refresh(inputs: ViewInputs): ObjectChange[] {
    const { view } = inputs.context;
    const keys = this.outdated;
    if (this.changedNodes.size > 0)
      for (const [key, { nodes }] of this.shown)
        if (nodes?.some((name) => this.changedNodes.has(name))) keys.add(key);
    this.changedNodes.clear();
    for (const { namespace, service } of heirsOf(this.changedRoutes, view).flatMap((heir) =>
      backendsOf(heir),
    ))
      keys.add(`${namespace}/${service}`);
    this.changedRoutes = [];
    if (this.isAllOutdated) {
      for (const key of this.shown.keys()) keys.add(key);
      for (const object of [...view.list("Service"), ...view.list("EndpointSlice")])
        keys.add(groupOf(object));
    }
    // All is worked out before anything is kept, so that after an error the next call starts from the same place.
    const computed = Array.from(keys, (key) => [key, this.compute(key, inputs)] as const);
    this.outdated = new Set();
    this.isAllOutdated = false;
    return changesBetween(computed.map(([key, after]) => ({ before: this.replace(key, after), after })));
  }

  /** Returns what was shown until now. */
  private replace(key: string, after: Shown): Shown {
    const before = this.shown.get(key) ?? { slices: [] };
    if (after.slices.length > 0 || after.endpoints) this.shown.set(key, after);
    else this.shown.delete(key);
    if (after.probes) this.narrowed.set(key, after.probes);
    else this.narrowed.delete(key);
    return before;
  }

  private compute(key: string, inputs: ViewInputs): Shown {
    const { view } = inputs.context;
    const { service, stored } = objectsOf(key, inputs.context);
    const nodes = new Set<string>();
    const nodeOf: ClientNode["nodeOf"] = (node) => {
      nodes.add(node);
      return inputs.clientNode.nodeOf(node);
    };
    const clientNode = { ...inputs.clientNode, nodeOf };
    const cap = service && loadCapOf(service, view).cap;
    const narrowed = service && narrowSafely(service, stored, cap, { ...inputs, clientNode });
    const { slices, probes } = narrowed ?? { slices: stored };
    inputs.onWhole?.(key, countOf(slices) < countOf(stored) ? stored : []);
    const hasEndpoints = this.includesEndpoints && service && (slices.length > 0 || service.spec?.selector);
    return {
      slices,
      probes,
      nodes: [...nodes],
      isCapped: cap !== undefined,
      endpoints: hasEndpoints ? endpointsOf(service, slices) : undefined,
    };
  }
}

function objectsOf(key: string, context: SidecarContext): { service?: Service; stored: EndpointSlice[] } {
  const { view } = context;
  const [namespace = "", name = "", loneSlice] = key.split("/");
  const lone = loneSlice === undefined ? undefined : view.get("EndpointSlice", namespace, loneSlice);
  const stored =
    lone && groupOf(lone) === key
      ? [lone]
      : sortedBy(view.slicesOf(namespace, name), ({ metadata }) => metadata.name);
  const service = view.get("Service", namespace, name);
  return { service: service && withNamespaceKeys(service, context), stored };
}

function countOf(slices: readonly EndpointSlice[]): number {
  return slices.reduce((count, { endpoints }) => count + (endpoints?.length ?? 0), 0);
}

/** A slice that names no Service is a group by itself. */
function groupOf(object: KubeObject): string {
  return serviceKeyOf(object) ?? `${namespaceOf(object)}//${object.metadata.name}`;
}

function narrowSafely(
  service: Service,
  slices: EndpointSlice[],
  cap: LoadCap | undefined,
  inputs: ViewInputs,
): Narrowed | undefined {
  const { context, clientNode, peers, narrows, isDown, onError } = inputs;
  try {
    if (!narrows || whyUnfiltered(context, service)) return undefined;
    const seat = cap && peers && context.pod && { cap, peers, pod: context.pod.metadata.name };
    if (cap && !seat) return undefined;
    const used = usesOf(context, service).flatMap(
      ({ backend }) => findPortOrTarget(service, backend.port) ?? [],
    );
    const routedPorts = new Set(used.map(({ name }) => name ?? ""));
    return narrow({ service, slices, clientNode, seat, routedPorts, isDown });
  } catch (error) {
    onError(error, groupOf(service));
    return undefined;
  }
}
