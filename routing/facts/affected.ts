// What a change affects, and which objects then have to be planned together. The kept facts, the reconciler and both
// sidecars all go by this.
import type { ClusterView, KnownObject } from "../cluster/view.js";
import { CONTROLLERS } from "../controllers/index.js";
import type { DiscoveredCluster } from "../discovery/discovery.js";
import {
  namespaceOf,
  objectKeyOf,
  serviceKeyOf,
  splitKey,
  type KubeObject,
  type Service,
} from "../objects/objects.js";
import { backendsOf, hostsOf, isRouteObject, ROUTE_KINDS, type RouteObject } from "../routes/index.js";
import { hasForeignHints } from "../topology/locality.js";
import { changesNamespaceRules } from "./policy.js";
import type { RouteFacts } from "./route.js";

/** One of the two may be undefined, never both. */
export type CacheChange = readonly [before: KnownObject | undefined, after: KnownObject | undefined];

export interface Affected {
  /** A controller's set-up, a policy or a Namespace's rule has changed. The rest is then beside the point. */
  isEverything: boolean;
  /** Those whose facts may differ now, in their old and new versions. */
  routeObjects: Set<RouteObject>;
  /** By "namespace/name", those whose endpoints may now be chosen differently. */
  services: Set<string>;
  /** By name. */
  nodes: Set<string>;
  /** A pod or a workload has changed. Their `PodDigest` tells whether that matters. */
  hasPods: boolean;
  /** The namespaces in which an autoscaler has changed. */
  autoscaled: Set<string>;
}

export function affectedBy(changes: readonly CacheChange[], view: DiscoveredCluster): Affected {
  const affected: Affected = {
    isEverything: false,
    routeObjects: new Set(),
    services: new Set(),
    nodes: new Set(),
    hasPods: false,
    autoscaled: new Set(),
  };
  for (const [before, after] of changes)
    if ((before ?? after)?.kind === "Namespace")
      affected.isEverything ||=
        changesNamespaceRules(before, after) || view.discovery.isRescopedBy(before, after);
  // The old version counts too: it names the Services that the object has left.
  const objects = changes.flat().filter((object) => object !== undefined);
  const routes = objects.filter(isRouteObject);
  for (const route of [...routes, ...heirsOf(routes, view), ...hostmatesOf(routes, view)]) {
    affected.routeObjects.add(route);
    for (const { namespace, service } of backendsOf(route, view))
      affected.services.add(`${namespace}/${service}`);
  }
  for (const object of objects) if (!isRouteObject(object)) note(object, affected, view);
  return affected;
}

function note(object: KnownObject, affected: Affected, view: ClusterView): void {
  switch (object.kind) {
    case "Service":
    case "EndpointSlice": {
      const key = serviceKeyOf(object);
      if (key !== undefined) affected.services.add(key);
      // Hints that someone other than Kubernetes wrote are a request for locality.
      if (key === undefined || (object.kind === "EndpointSlice" && !hasForeignHints(object))) return;
      for (const route of view.routeObjectsOf(...splitKey(key))) affected.routeObjects.add(route);
      return;
    }
    case "Node":
      affected.nodes.add(object.metadata.name);
      return;
    case "HorizontalPodAutoscaler":
      affected.autoscaled.add(namespaceOf(object));
      return;
    case "Pod":
    case "Deployment":
    case "DaemonSet":
    case "StatefulSet":
      affected.hasPods = true;
      return;
    // The last three bear only on injection, and a quota changes with every pod.
    case "Namespace":
    case "NetworkPolicy":
    case "LimitRange":
    case "ResourceQuota":
      return;
    default:
      affected.isEverything = true;
  }
}

const INHERITANCES = [...new Set(CONTROLLERS.flatMap(({ inheritance }) => inheritance ?? []))];

/** The route objects that may take settings from these. Each host is searched once, however many of them share it. */
function heirsOf(objects: readonly RouteObject[], view: ClusterView): RouteObject[] {
  return INHERITANCES.flatMap((inheritance) => {
    const hosts = new Set(objects.flatMap((object) => inheritance.hostsReachedBy(object, view)));
    return (
      [...hosts]
        // An Ingress with only a default backend is listed under no host.
        .flatMap((host): RouteObject[] => [...(host ? view.routeObjectsOfHost(host) : view.list("Ingress"))])
        .filter((object) => inheritance.isHeir(object))
    );
  });
}

/** The proxy sidecar fronts a host whole or not at all, so one route's change can uncover the others. */
function hostmatesOf(objects: readonly RouteObject[], view: DiscoveredCluster): RouteObject[] {
  if (objects.length === 0 || !view.discovery.hasProxySidecar) return [];
  const hosts = [...new Set(objects.flatMap(hostsOf))];
  if (hosts.some((host) => host === "" || host.startsWith("*"))) return wholeCluster(view).routeObjects;
  return hosts.flatMap((host) => [...view.routeObjectsOfHost(host)]);
}

/** A set of objects whose plan depends on no other route object or Service. */
export interface Scope {
  routeObjects: RouteObject[];
  services: Service[];
}

export function wholeCluster(view: ClusterView): Scope {
  return {
    routeObjects: ROUTE_KINDS.flatMap((kind) => [...view.list(kind)]),
    services: [...view.list("Service")],
  };
}

/** Everything that is tied to these objects through shared Services or a leader. They need not exist any more. */
export function scopeAround(
  view: ClusterView & { routesOf(object: RouteObject): RouteFacts[] },
  objects: Iterable<KubeObject>,
  serviceKeys: Iterable<string> = [],
): Scope {
  const routeObjects = new Set<RouteObject>();
  const keys = new Set(serviceKeys);
  const possibleLeaders: RouteObject[] = [];
  const add = (object: RouteObject | undefined): void => {
    if (!object || routeObjects.has(object)) return;
    routeObjects.add(object);
    for (const { backend, instance, leader } of view.routesOf(object)) {
      keys.add(`${backend.namespace}/${backend.service}`);
      if (instance?.controller.switch?.leaderOf) possibleLeaders.push(object);
      add(leader);
    }
  };
  for (const object of objects)
    if (isRouteObject(object)) add(view.get(object.kind, namespaceOf(object), object.metadata.name));
    else keys.add(objectKeyOf(object));
  do {
    for (const heir of heirsOf(possibleLeaders.splice(0), view)) add(heir);
    // A Set's iterator also visits what is added on the way.
    for (const key of keys) for (const object of view.routeObjectsOf(...splitKey(key))) add(object);
  } while (possibleLeaders.length > 0);
  const services = [...keys].flatMap((key) => view.get("Service", ...splitKey(key)) ?? []);
  return { routeObjects: [...routeObjects], services };
}
