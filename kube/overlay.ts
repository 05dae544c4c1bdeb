import {
  namespaceOf,
  type ClusterView,
  type EndpointSlice,
  type Kind,
  type ObjectOfKind,
  type RouteObject,
} from "../routing/index.js";
import type { ObjectCache } from "./cache.js";

/** A view as it would be with a few objects added or replaced. The base is neither copied nor changed. */
export class Overlay implements ClusterView {
  constructor(
    private readonly base: ClusterView,
    private readonly top: ObjectCache,
  ) {}

  get<K extends Kind>(kind: K, namespace: string, name: string): ObjectOfKind[K] | undefined {
    return this.top.get(kind, namespace, name) ?? this.base.get(kind, namespace, name);
  }

  list<K extends Kind>(kind: K): Iterable<ObjectOfKind[K]> {
    return this.merge((view) => view.list(kind));
  }

  slicesOf(namespace: string, service: string): Iterable<EndpointSlice> {
    return this.merge((view) => view.slicesOf(namespace, service));
  }

  routeObjectsOf(namespace: string, service: string): Iterable<RouteObject> {
    return this.merge((view) => view.routeObjectsOf(namespace, service));
  }

  routeObjectsOfHost(host: string): Iterable<RouteObject> {
    return this.merge((view) => view.routeObjectsOfHost(host));
  }

  private merge<T extends ObjectOfKind[Kind]>(read: (view: ClusterView) => Iterable<T>): T[] {
    const kept = [...read(this.base)].filter(
      (object) => !this.top.get(object.kind, namespaceOf(object), object.metadata.name),
    );
    return [...kept, ...read(this.top)];
  }
}
