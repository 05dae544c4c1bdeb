// The events of one watch, as a function of the watch cache and the ledger.
import { serviceKeyOf, type KubeObject } from "../../routing/index.js";
import type { Ledger } from "./ledger.js";
import { MUST_LIST, OFF_HISTORY, withVersion } from "./versions.js";
import type { WatchCacheEvent, WatchCache } from "./watch-cache.js";
import { isTrue, type ReadRequest } from "./read-request.js";
import { statusOf } from "./status.js";
import { addingFirst } from "./changes.js";

export interface ServedEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: object;
}

export const GONE: ServedEvent = {
  type: "ERROR",
  object: statusOf(410, "The filter does not know this resourceVersion."),
};

/** Tells a client how far it has come, if it asked to be told. */
export function bookmarkFor(
  { kind, apiVersion, query }: ReadRequest,
  version: number | string,
  annotations?: Record<string, string>,
): ServedEvent[] {
  if (!isTrue(query.get("allowWatchBookmarks"))) return [];
  const metadata = { resourceVersion: String(version), annotations };
  return [{ type: "BOOKMARK", object: { kind, apiVersion, metadata } }];
}

function eventsOf(type: ServedEvent["type"], objects: KubeObject[], version: number): ServedEvent[] {
  return objects.map((object) => ({ type, object: withVersion(object, version) }));
}

export class WatchStream {
  /** Set once an ERROR has been handed out. */
  isOver = false;
  private cursor?: number;
  private readonly matches: (object: KubeObject) => boolean;

  constructor(
    private readonly read: ReadRequest,
    private readonly watchCache: WatchCache,
    private readonly ledger: Ledger,
  ) {
    this.matches = read.matches ?? (() => false);
  }

  /** The events that are due, which may be none. */
  next(): ServedEvent[] {
    const { watchCache } = this;
    const from = this.cursor ?? this.startingPoint();
    this.cursor = watchCache.version;
    if (from === "state") return this.initialEvents();
    const events = watchCache.since(from);
    return events ? events.flatMap((event) => this.eventOf(event) ?? []) : this.catchUp(from);
  }

  bookmark(annotations?: Record<string, string>): ServedEvent[] {
    return this.isOver ? [] : bookmarkFor(this.read, this.cursor ?? this.watchCache.version, annotations);
  }

  /** For a version outside the history. The state goes before a 410 too, since a client then backs off for seconds. */
  private catchUp(from: number): ServedEvent[] {
    const { watchCache, ledger, read } = this;
    const state = addingFirst(watchCache.list().filter(this.matches));
    this.isOver = !ledger.covers(from);
    if (this.isOver) return [...eventsOf("MODIFIED", state, watchCache.version + MUST_LIST), GONE];
    const gone = ledger.goneFor(read, (namespace, name) => {
      const object = watchCache.get(namespace, name);
      return object !== undefined && this.matches(object);
    });
    const version = watchCache.version + OFF_HISTORY.state;
    // F5 NGINX ignores deletions, and reads a Service's slices again when any one of them changes.
    const bereft = new Set(gone.map(serviceKeyOf));
    const survivors = state.filter((object) => serviceKeyOf(object) && bereft.has(serviceKeyOf(object)));
    return [
      ...eventsOf("MODIFIED", state, version),
      ...eventsOf("DELETED", gone, version),
      ...eventsOf("MODIFIED", survivors, watchCache.version + OFF_HISTORY.repeat),
      ...this.bookmark(),
    ];
  }

  private startingPoint(): number | "state" {
    const { query } = this.read;
    const version = Number(query.get("resourceVersion"));
    const initial = query.get("sendInitialEvents");
    if (initial === null ? version === 0 : isTrue(initial)) return "state";
    return version || this.watchCache.version;
  }

  private initialEvents(): ServedEvent[] {
    const objects = addingFirst(this.watchCache.list().filter(this.matches));
    // Such a client takes no version from these events, and waits for the marked bookmark.
    if (isTrue(this.read.query.get("sendInitialEvents"))) {
      const added = objects.map((object): ServedEvent => ({ type: "ADDED", object }));
      return [...added, ...this.bookmark({ "k8s.io/initial-events-end": "true" })];
    }
    return [...eventsOf("ADDED", objects, this.watchCache.version + MUST_LIST), ...this.bookmark()];
  }

  private eventOf({ version, before, after }: WatchCacheEvent): ServedEvent | undefined {
    const was = before && this.matches(before) ? before : undefined;
    if (after && this.matches(after)) return { type: was ? "MODIFIED" : "ADDED", object: after };
    return was && { type: "DELETED", object: withVersion(was, version) };
  }
}
