import type { Logger } from "pino";
import type { ProbeSettings } from "../../util/prober.js";
import { Keeper } from "../health/keeper.js";
import { Signals } from "../health/signals.js";
import type { SidecarPhase, SidecarState } from "../state.js";
import type { Ledger } from "./ledger.js";
import { WatchCache } from "./watch-cache.js";
import type { ServedKind } from "./read-request.js";
import { FilteredView } from "./view.js";
import type { WholeSlices } from "./whole-slices.js";

export interface CacherParts {
  ledger: Ledger;
  wholeSlices: WholeSlices;
  log: Logger;
}

// A deleted object's name stays in the ledger for one to two of these.
const SWEEP_MS = 600_000;

/** Keeps the watch caches up to date from the cache and the pods' health. */
export class Cacher {
  readonly view = new FilteredView();
  readonly keeper: Keeper;
  readonly signals: Signals;
  /** As of the last time that changes were published. */
  state: SidecarPhase = "syncing";
  private caches?: Record<ServedKind, WatchCache>;
  private readonly listeners: (() => void)[] = [];
  private pending?: NodeJS.Immediate;
  private sweeping?: NodeJS.Timeout;
  private serving = false;

  constructor(
    private readonly sidecar: SidecarState,
    private readonly parts: CacherParts,
    probing?: Partial<ProbeSettings>,
  ) {
    const onChange = (service: string): void => {
      this.view.outdate(service);
      this.schedule();
    };
    this.keeper = new Keeper({ clientNode: sidecar.clientNode, onChange, log: parts.log, probing });
    this.signals = new Signals(sidecar, this.keeper, parts.log);
    sidecar.informers.cache.onChange((before, after) => {
      this.view.noteChange(before, after);
      if ((before ?? after)?.kind === "Namespace" && sidecar.context.discovery.isRescopedBy(before, after))
        this.view.outdate();
      this.schedule();
    });
    sidecar.peers.onChange(() => {
      for (const service of this.keeper.followed.keys()) onChange(service);
    });
    sidecar.informers.onStateChange(() => this.schedule());
    sidecar.onStateChange(() => {
      this.view.outdate();
      this.schedule();
    });
  }

  /** Whether reads are answered from the watch caches. Otherwise the API server is asked. */
  get isServing(): boolean {
    return this.serving;
  }

  onPublish(listener: () => void): void {
    this.listeners.push(listener);
  }

  watchCacheFor(kind: ServedKind): WatchCache {
    if (kind === "Endpoints" && !this.view.includesEndpoints) {
      this.view.includesEndpoints = true;
      this.view.outdate();
      this.publish();
    }
    return this.watchCaches[kind];
  }

  start(): void {
    this.keeper.start();
    this.signals.start();
    this.sweeping = setInterval(() => this.sweep(), SWEEP_MS);
  }

  stop(): void {
    clearImmediate(this.pending);
    clearInterval(this.sweeping);
    this.keeper.stop();
    this.signals.stop();
  }

  /** Made at first use, so that their versions lie above those that a relay gave out while the cluster was read. */
  private get watchCaches(): Record<ServedKind, WatchCache> {
    return (this.caches ??= {
      EndpointSlice: new WatchCache(Date.now()),
      Endpoints: new WatchCache(Date.now()),
    });
  }

  private schedule(): void {
    this.pending ??= setImmediate(() => {
      this.pending = undefined;
      this.publish();
    });
  }

  // When it cannot narrow, it goes on serving with every endpoint, since the API might refuse the controller a new watch.
  private publish(): void {
    const { state, clientNode, context, areSlicesRefused } = this.sidecar;
    const { ledger, wholeSlices, log } = this.parts;
    if (state === "syncing") return;
    if (this.state === "syncing") wholeSlices.reset();
    const changes = this.view.refresh({
      context,
      clientNode,
      peers: this.sidecar.peers.current,
      narrows: state === "active",
      keeper: this.keeper,
      onError: (error, service) =>
        log.error({ err: error, service }, "filtering failed, so every endpoint is shown"),
      onWhole: (service, slices) => wholeSlices.keep(service, slices),
    });
    for (const { object, isDeleted } of changes) if (!isDeleted) ledger.note(object);
    for (const [kind, watchCache] of Object.entries(this.watchCaches))
      watchCache.record(changes.filter(({ object }) => object.kind === kind));
    this.state = state;
    this.serving = !areSlicesRefused;
    for (const listener of this.listeners) listener();
  }

  private sweep(): void {
    if (!this.serving) return;
    const inUse = [this.watchCaches.EndpointSlice];
    if (this.view.includesEndpoints) inUse.push(this.watchCaches.Endpoints);
    const shown = inUse.flatMap((watchCache) => watchCache.list());
    this.parts.ledger.sweep(shown, Math.min(...inUse.map(({ version }) => version)));
  }
}
