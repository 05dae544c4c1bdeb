import type { Logger } from "pino";
import { SUPPLEMENTARY_KINDS, type Kind, type KnownObject } from "../../routing/cluster/view.js";
import { DISCOVERY_KINDS } from "../../routing/discovery/discovery.js";
import { ObjectCache } from "../../routing/facts/cache.js";
import { pauseIn, type Pause } from "../../routing/facts/policy.js";
import { PAUSE_CONFIG_MAP } from "../../routing/objects/keys.js";
import {
  nameKeyOf,
  namespaceOf,
  objectKeyOf,
  type KubeObject,
  type NamespacedName,
} from "../../routing/objects/objects.js";
import type { ApiClient } from "../client/client.js";
import { hasStatus } from "../client/errors.js";
import { RESOURCES, type Listable } from "../resources.js";
import { Reflector, type WatchOptions, type WatchSink, type WatchState } from "./reflector.js";
import { shareParts, trim, type Trimmer } from "./trim.js";

interface InformerCacheOptions {
  /** Without these the cache is never synced. */
  required: readonly Kind[];
  /** A missing right to these only leaves settings unknown. */
  optional: readonly Kind[];
  /** Where the pause ConfigMap would be. */
  serverNamespace: string;
  trim?: Trimmer;
  log: Logger;
}

/** `name` is its kind, and for one ConfigMap also which. */
type KindInformer = Informer<KnownObject> & { kind: Kind; name: string };

/** A live copy of the cluster's objects: every one of the given kinds, the pause, and the ConfigMaps that the rules read. */
export class InformerCache {
  readonly cache = new ObjectCache();
  private readonly required: KindInformer[];
  private readonly optional: KindInformer[];
  private readonly configMaps = new Map<string, KindInformer>();
  private readonly listeners: (() => void)[] = [];
  private readonly loggedProblems = new Map<string, string>();
  private following?: NodeJS.Immediate;
  private hasSynced = false;

  constructor(
    private readonly client: ApiClient,
    private readonly options: InformerCacheOptions,
  ) {
    const pause = this.informerFor("ConfigMap", {
      namespace: options.serverNamespace,
      name: PAUSE_CONFIG_MAP,
    });
    this.required = [...options.required.map((kind) => this.informerFor(kind)), pause];
    this.optional = options.optional.map((kind) => this.informerFor(kind));
    this.cache.onChange((before, after) => {
      const kind = (before ?? after)?.kind;
      if (kind && DISCOVERY_KINDS.includes(kind))
        this.following ??= setImmediate(() => this.followConfigMaps());
    });
  }

  /** Everything has been listed at least once. */
  get isSynced(): boolean {
    return (this.hasSynced ||= this.all("synced"));
  }

  /** Changes are arriving as they happen, so it is safe to act on the absence of an object. */
  get isFresh(): boolean {
    return this.all("fresh");
  }

  /** True from a change to a discovered object until its ConfigMaps are followed, one turn of the event loop later. */
  get isDiscovering(): boolean {
    return this.following !== undefined;
  }

  get pause(): Required<Pause> {
    return pauseIn(this.cache.get("ConfigMap", this.options.serverNamespace, PAUSE_CONFIG_MAP));
  }

  get isPaused(): boolean {
    return this.pause.isPaused;
  }

  get watches(): (WatchState & { name: string })[] {
    return this.informers().map(({ name, reflector }) => ({ name, ...reflector.state }));
  }

  /** Whether the API refuses a ConfigMap that the discovery names. */
  isRefused(name: NamespacedName): boolean {
    return hasStatus(this.configMaps.get(nameKeyOf(name))?.reflector.state.error, 403);
  }

  /** Told when `isSynced`, `isFresh` or a watch's error may have changed. */
  onStateChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  start(): void {
    for (const { reflector } of this.informers()) reflector.start();
    this.followConfigMaps();
  }

  /** After the start, watches more optional kinds. */
  add(kinds: readonly Kind[]): void {
    for (const kind of kinds.filter((each) => !this.optional.some(({ name }) => name === each))) {
      const informer = this.informerFor(kind);
      this.optional.push(informer);
      informer.reflector.start();
    }
  }

  stop(): void {
    clearImmediate(this.following);
    for (const { reflector } of this.informers()) reflector.stop();
  }

  private informers(): KindInformer[] {
    return [...this.required, ...this.optional, ...this.configMaps.values()];
  }

  private all(quality: "synced" | "fresh"): boolean {
    const isSettled = ({ reflector: { state }, kind }: KindInformer): boolean =>
      state[quality] ||
      hasStatus(state.error, 403) ||
      (state.error !== undefined && SUPPLEMENTARY_KINDS.includes(kind));
    return (
      !this.isDiscovering &&
      this.required.every(({ reflector }) => reflector.state[quality]) &&
      [...this.optional, ...this.configMaps.values()].every(isSettled)
    );
  }

  private followConfigMaps(): void {
    const wanted = new Map(this.cache.discovery.configMaps().map((each) => [nameKeyOf(each), each]));
    // The pause is always watched, by an informer of its own.
    wanted.delete(`${this.options.serverNamespace}/${PAUSE_CONFIG_MAP}`);
    for (const [key, informer] of this.configMaps) {
      if (wanted.has(key)) continue;
      this.configMaps.delete(key);
      informer.discard();
    }
    for (const [key, name] of wanted) {
      if (this.configMaps.has(key)) continue;
      const informer = this.informerFor("ConfigMap", name);
      this.configMaps.set(key, informer);
      informer.reflector.start();
    }
    this.following = undefined;
    this.notify();
  }

  private informerFor(kind: Kind, only?: NamespacedName): KindInformer {
    const informer: Informer<KnownObject> = new Informer(this.client, RESOURCES[kind], {
      // By name, so that RBAC can confine the right with resourceNames.
      ...(only && { namespace: only.namespace, fieldSelector: `metadata.name=${only.name}` }),
      trim: this.options.trim ?? trim,
      onChange: (before, after) => {
        if (after?.kind === "EndpointSlice") shareParts(after);
        if (after) this.cache.put(after);
        else if (before) this.cache.remove(kind, namespaceOf(before), before.metadata.name);
      },
      onStateChange: () => {
        if (!only && informer.reflector.state.synced) this.cache.noteListed(kind);
        this.notify();
      },
      onSinkError: (error) => this.options.log.error({ err: error }, "a change was not handled"),
    });
    return Object.assign(informer, { kind, name: only ? `${kind} ${nameKeyOf(only)}` : kind });
  }

  private notify(): void {
    this.logProblems();
    for (const listener of this.listeners) listener();
  }

  /** Logs each watch's failure once, and its recovery, however often it is retried. */
  private logProblems(): void {
    for (const { name, error, fresh } of this.watches) {
      if (error && error.message !== this.loggedProblems.get(name)) {
        this.loggedProblems.set(name, error.message);
        this.options.log.warn({ watch: name, cause: error.message }, "watch failed");
      } else if (fresh && this.loggedProblems.delete(name)) {
        this.options.log.info({ watch: name }, "watch recovered");
      }
    }
  }
}

interface InformerOptions<T> extends WatchOptions {
  /** What is to be kept of an object; undefined if it is of no interest. */
  trim: (object: T) => T | undefined;
  /** `after` is undefined for an object that has gone. */
  onChange: (before: T | undefined, after: T | undefined) => void;
  onStateChange: () => void;
}

/** One watch, and the objects that it has brought. */
export class Informer<T extends KubeObject> implements WatchSink {
  readonly reflector: Reflector;
  readonly objects = new Map<string, T>();
  private unlisted = new Set<string>();

  constructor(
    client: ApiClient,
    readonly resource: Listable,
    private readonly options: InformerOptions<T>,
  ) {
    this.reflector = new Reflector(client, resource, this, options);
  }

  listStarted(): void {
    this.unlisted = new Set(this.objects.keys());
  }

  upsert(object: KubeObject): void {
    const key = objectKeyOf(object);
    const [before, trimmed] = [this.objects.get(key), this.options.trim(object as T)];
    this.unlisted.delete(key);
    if (!trimmed) this.drop(key);
    if (!trimmed || (before && JSON.stringify(before) === JSON.stringify(trimmed))) return;
    this.objects.set(key, trimmed);
    this.options.onChange(before, trimmed);
  }

  remove(object: KubeObject): void {
    this.drop(objectKeyOf(object));
  }

  listEnded(): void {
    for (const key of this.unlisted) this.drop(key);
    this.unlisted.clear();
  }

  stateChanged(): void {
    this.options.onStateChange();
  }

  /** Ends the watch and drops its objects. */
  discard(): void {
    this.reflector.stop();
    for (const key of this.objects.keys()) this.drop(key);
  }

  private drop(key: string): void {
    const before = this.objects.get(key);
    if (this.objects.delete(key)) this.options.onChange(before, undefined);
  }
}
