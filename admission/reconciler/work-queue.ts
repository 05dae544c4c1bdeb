import type { ObjectCache } from "../../kube/cache.js";
import { PLAN_KINDS } from "../../kube/kinds.js";
import {
  changesNamespaceRules,
  dependsOnPlacement,
  hostsOf,
  identityOf,
  isRouteObject,
  namespaceOf,
  podDigestOf,
  scopeAround,
  SERVICE_NAME_LABEL,
  wholeCluster,
  WORKLOAD_KINDS,
  type KnownObject,
  type NamespacedName,
  type PlannedRoute,
  type PodDigest,
  type RouteObject,
  type Scope,
} from "../../routing/index.js";

// Bounds one pass, so that a withdrawal never waits long behind a sweep of the whole cluster.
const SWEEP_BATCH = 200;
// No edit depends on these, and a quota changes with every pod.
const INJECTION_KINDS: readonly string[] = [...PLAN_KINDS.proxy, ...PLAN_KINDS.limits];
const POD_KINDS: readonly string[] = ["Pod", "Node", ...WORKLOAD_KINDS];

/** What has to be planned again: first all that just changed, then each retry by itself, then a sweep in batches. */
export class WorkQueue {
  private routeObjects: RouteObject[] = [];
  private services = new Map<string, NamespacedName>();
  private readonly retries = new Map<string, KnownObject>();
  private readonly sweep = new Map<string, KnownObject>();
  private needsSweep = true;
  private havePodsChanged = false;
  /** As of the last batch. */
  private pods?: PodDigest;
  /** The route objects to plan again when a controller's pods move. */
  private readonly placed = new Map<string, RouteObject>();

  constructor(private readonly view: ObjectCache) {}

  get isEmpty(): boolean {
    return (
      !this.needsSweep &&
      !this.havePodsChanged &&
      !this.hasChanges &&
      this.retries.size + this.sweep.size === 0
    );
  }

  private get hasChanges(): boolean {
    return this.routeObjects.length + this.services.size > 0;
  }

  noteChange(before: KnownObject | undefined, after: KnownObject | undefined): void {
    if (
      (before ?? after)?.kind === "Namespace" &&
      !changesNamespaceRules(before, after) &&
      !this.view.discovery.isRescopedBy(before, after)
    )
      return;
    if (before && !after) this.placed.delete(identityOf(before));
    // The old version counts too: it names the Services that the object has left.
    for (const object of [before, after]) {
      if (object) this.add(object);
      if (object && isRouteObject(object) && this.view.discovery.hasProxySidecar) this.addHostmates(object);
    }
  }

  /** The proxy sidecar fronts a host whole or not at all, so one route's change can uncover the others. */
  private addHostmates(object: RouteObject): void {
    for (const host of hostsOf(object)) {
      if (host === "" || host.startsWith("*")) this.needsSweep = true;
      else for (const mate of this.view.routeObjectsOfHost(host)) this.routeObjects.push(mate);
    }
  }

  add(object: KnownObject): void {
    if (isRouteObject(object)) {
      this.routeObjects.push(object);
    } else if (object.kind === "Service" || object.kind === "EndpointSlice") {
      const namespace = namespaceOf(object);
      const name =
        object.kind === "Service" ? object.metadata.name : object.metadata.labels?.[SERVICE_NAME_LABEL];
      if (name) this.services.set(`${namespace}/${name}`, { namespace, name });
    } else if (object.kind === "HorizontalPodAutoscaler") {
      for (const each of this.placed.values())
        if (namespaceOf(each) === namespaceOf(object)) this.defer(each);
    } else if (POD_KINDS.includes(object.kind)) {
      this.havePodsChanged = true;
    } else if (!INJECTION_KINDS.includes(object.kind)) {
      this.needsSweep = true;
    }
  }

  notePlanned({ routeObjects }: Scope, routes: PlannedRoute[]): void {
    for (const object of routeObjects) this.placed.delete(identityOf(object));
    for (const { route } of routes.filter(dependsOnPlacement))
      this.placed.set(identityOf(route.object), route.object);
  }

  /** For an object of a failed batch. It is taken by itself, so that the one at fault holds back only its own group. */
  retry(object: KnownObject): void {
    this.retries.set(identityOf(object), object);
  }

  /** For an object that can wait until recent changes are done. */
  defer(object: KnownObject): void {
    this.sweep.set(identityOf(object), object);
  }

  /** Plans everything again, after what is already waiting. */
  resync(): void {
    this.needsSweep = true;
  }

  /** Forgets every change, and plans everything next time. */
  reset(): void {
    this.routeObjects = [];
    this.services.clear();
    this.retries.clear();
    this.sweep.clear();
    this.placed.clear();
    this.needsSweep = true;
  }

  take(): Scope {
    if (this.needsSweep || this.havePodsChanged) this.followPods();
    if (this.needsSweep) {
      this.needsSweep = false;
      for (const object of objectsIn(wholeCluster(this.view))) this.defer(object);
    }
    if (!this.hasChanges) this.promote(this.retries, 1);
    if (!this.hasChanges) this.promote(this.sweep, SWEEP_BATCH);
    const { routeObjects, services } = this;
    this.routeObjects = [];
    this.services = new Map();
    const scope = scopeAround(this.view, routeObjects, services.values());
    for (const identity of objectsIn(scope).map(identityOf)) {
      this.retries.delete(identity);
      this.sweep.delete(identity);
    }
    return scope;
  }

  private followPods(): void {
    const [before, now] = [this.pods, podDigestOf(this.view.discovery, this.view)];
    this.pods = now;
    this.havePodsChanged = false;
    this.needsSweep ||= now.setUps !== before?.setUps;
    if (now.placement !== before?.placement) for (const object of this.placed.values()) this.defer(object);
  }

  private promote(waiting: Map<string, KnownObject>, limit: number): void {
    let count = 0;
    for (const [identity, object] of waiting) {
      if (count++ === limit) return;
      waiting.delete(identity);
      this.add(object);
    }
  }
}

export function objectsIn({ routeObjects, services }: Scope): KnownObject[] {
  return [...routeObjects, ...services];
}
