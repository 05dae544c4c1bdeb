// The events of one watch, as a function of the watch cache. No I/O.
import type { KubeObject } from "../../routing/index.js";
import { withVersion, type WatchCacheEvent, type WatchCache } from "./watch-cache.js";
import { isTrue, type ReadRequest } from "./read-request.js";
import { statusOf } from "./status.js";
import { addingFirst } from "./changes.js";

export interface ServedEvent {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  object: object;
}

/**
 * For a watch that cannot resume. After a bare 410 a client backs off for seconds before it lists, so the current state
 * goes first. Its versions are odd: a client that is cut off halfway must not resume from them.
 */
export function stateThenGone(objects: readonly KubeObject[], oddVersion: number): ServedEvent[] {
  return [
    ...addingFirst(objects).map((object): ServedEvent => ({
      type: "MODIFIED",
      object: withVersion(object, oddVersion),
    })),
    { type: "ERROR", object: statusOf(410, "The filter does not know this resourceVersion.") },
  ];
}

export class WatchStream {
  /** Set once an ERROR has been handed out. */
  isOver = false;
  private cursor?: number;
  private readonly matches: (object: KubeObject) => boolean;

  constructor(
    private readonly read: ReadRequest,
    private readonly watchCache: WatchCache,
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
    if (events) return events.flatMap((event) => this.eventOf(event) ?? []);
    this.isOver = true;
    return stateThenGone(watchCache.list().filter(this.matches), watchCache.version + 1);
  }

  /** Tells the client how far it has come, if it asked to be told. */
  bookmark(annotations?: Record<string, string>): ServedEvent[] {
    const { kind, apiVersion, query } = this.read;
    if (this.isOver || !isTrue(query.get("allowWatchBookmarks"))) return [];
    return [
      {
        type: "BOOKMARK",
        object: { kind, apiVersion, metadata: { resourceVersion: String(this.cursor), annotations } },
      },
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
    const added = objects.map((object): ServedEvent => ({
      type: "ADDED",
      object: withVersion(object, this.watchCache.version + 1),
    }));
    return [...added, ...this.bookmark()];
  }

  private eventOf({ version, before, after }: WatchCacheEvent): ServedEvent | undefined {
    const was = before && this.matches(before) ? before : undefined;
    if (after && this.matches(after)) return { type: was ? "MODIFIED" : "ADDED", object: after };
    return was && { type: "DELETED", object: withVersion(was, version) };
  }
}
