import type { ObjectCache } from "../../kube/cache.js";
import { POLICY, SERVICE_NAME_LABEL } from "../../routing/objects/keys.js";
import type { KnownObject } from "../../routing/objects/kinds.js";
import { annotationOf, identityOf, namespaceOf, type NamespacedName } from "../../routing/objects/objects.js";
import { hostsOf, isRouteObject, type RouteObject } from "../../routing/routes/index.js";
import { scopeAround, wholeCluster, type Scope } from "../../routing/plan/scope.js";

// Bounds one pass, so that a withdrawal never waits long behind a sweep of the whole cluster.
const SWEEP_BATCH = 200;

/** What has to be planned again: first what just changed, then a sweep over the rest. */
export class WorkQueue {
  private routeObjects: RouteObject[] = [];
  private services = new Map<string, NamespacedName>();
  private readonly sweep = new Map<string, KnownObject>();
  private needsSweep = true;

  constructor(private readonly view: ObjectCache) {}

  get isEmpty(): boolean {
    return !this.needsSweep && this.routeObjects.length + this.services.size + this.sweep.size === 0;
  }

  noteChange(before: KnownObject | undefined, after: KnownObject | undefined): void {
    if (
      (before ?? after)?.kind === "Namespace" &&
      annotationOf(before, POLICY) === annotationOf(after, POLICY)
    )
      return;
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
    } else if (object.kind !== "NetworkPolicy") {
      this.needsSweep = true;
    }
  }

  /** For an object that can wait until recent changes are done. */
  defer(object: KnownObject): void {
    this.sweep.set(identityOf(object), object);
  }

  /** Forgets every change, and plans everything next time. */
  reset(): void {
    this.routeObjects = [];
    this.services.clear();
    this.sweep.clear();
    this.needsSweep = true;
  }

  take(): Scope {
    if (this.needsSweep) {
      const { routeObjects, services } = wholeCluster(this.view);
      for (const object of [...routeObjects, ...services]) this.defer(object);
      this.needsSweep = false;
    }
    if (this.routeObjects.length + this.services.size === 0) this.promoteBatch();
    const scope = scopeAround(this.view, this.routeObjects, this.services.values());
    this.routeObjects = [];
    this.services = new Map();
    for (const object of [...scope.routeObjects, ...scope.services]) this.sweep.delete(identityOf(object));
    return scope;
  }

  private promoteBatch(): void {
    let count = 0;
    for (const [identity, object] of this.sweep) {
      if (count++ === SWEEP_BATCH) return;
      this.sweep.delete(identity);
      this.add(object);
    }
  }
}
