import type { Logger } from "pino";
import { backendsOf, serviceKeyOf, type Ingress, type KubeObject } from "../../routing/index.js";
import type { SidecarState } from "../state.js";
import { WatchCache } from "./watch-cache.js";
import { keyOfTarget, type ProbeTarget } from "./narrow.js";
import { Prober, type ProbeSettings } from "./prober.js";
import { Repeater, restamp } from "./repeater.js";
import { FilteredView } from "./view.js";

export type ServedKind = "EndpointSlice" | "Endpoints";

/** Keeps the watch caches up to date from the cache and the probes. */
export class Cacher {
  readonly view = new FilteredView();
  readonly prober: Prober;
  private readonly watchCaches = {
    EndpointSlice: new WatchCache(Date.now()),
    Endpoints: new WatchCache(Date.now()),
  };
  private readonly listeners: (() => void)[] = [];
  /** Only for a controller that can miss a change. */
  private readonly repeater?: Repeater;
  private pending?: NodeJS.Immediate;
  private serving = false;

  constructor(
    private readonly sidecar: SidecarState,
    private readonly log: Logger,
    probing?: Partial<ProbeSettings>,
  ) {
    this.prober = new Prober(
      () => [...this.view.probes.values()].flat(),
      (target, isDown) => this.onHealthChange(target, isDown),
      probing,
    );
    const { discovery, pod } = sidecar.context;
    if (
      pod &&
      discovery.processesIn(pod).some(({ controller, flags }) => controller.filter?.missesChanges?.(flags))
    )
      this.repeater = new Repeater((services) => this.repeat(services));
    sidecar.informers.cache.onChange((before, after) => {
      if (after?.kind === "Ingress" || after?.kind === "Service") this.repeatLater(after);
      this.view.noteChange(before, after);
      this.schedule();
    });
    sidecar.onStateChange(() => {
      this.view.outdate();
      this.schedule();
    });
  }

  /** Whether reads are answered from the watch caches. Otherwise they pass through. */
  get isServing(): boolean {
    return this.serving;
  }

  onServingChange(listener: () => void): void {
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
    this.prober.start();
  }

  stop(): void {
    clearImmediate(this.pending);
    this.prober.stop();
    this.repeater?.stop();
  }

  private schedule(): void {
    this.pending ??= setImmediate(() => {
      this.pending = undefined;
      this.publish();
    });
  }

  // On standing aside it first widens every list, so that a controller which cannot reach the API is left unfiltered.
  private publish(): void {
    const { state, clientNode } = this.sidecar;
    if (state === "syncing") return;
    let serving = state === "active";
    try {
      const changes = this.view.refresh({
        context: this.sidecar.context,
        clientNode,
        narrows: serving,
        isDown: this.prober.isDown,
        onError: (error, service) =>
          this.log.error({ err: error, service }, "filtering failed, so every endpoint is shown"),
      });
      for (const [kind, watchCache] of Object.entries(this.watchCaches))
        watchCache.record(changes.filter(({ object }) => object.kind === kind));
      for (const { object } of changes) this.repeatLater(object);
    } catch (error) {
      this.log.error({ err: error }, "filtering failed, so reads pass through");
      serving = false;
    }
    if (serving === this.serving) return;
    this.serving = serving;
    for (const listener of this.listeners) listener();
  }

  private repeatLater(object: KubeObject): void {
    if (!this.repeater || !this.serving) return;
    const services =
      object.kind === "Ingress"
        ? backendsOf(object as Ingress).map(({ namespace, service }) => `${namespace}/${service}`)
        : [serviceKeyOf(object)];
    for (const service of services) if (service !== undefined) this.repeater.note(service);
  }

  private repeat(services: ReadonlySet<string>): void {
    if (!this.serving) return;
    const watchCache = this.watchCaches.EndpointSlice;
    const routed = [...services].filter((key) => {
      const [namespace = "", name = ""] = key.split("/");
      return [...this.sidecar.context.view.routeObjectsOf(namespace, name)].length > 0;
    });
    watchCache.record(
      routed.flatMap((service) => restamp(this.view.slicesOf(service), String(watchCache.version))),
    );
  }

  private onHealthChange(target: ProbeTarget, isDown: boolean): void {
    const key = keyOfTarget(target);
    for (const [service, targets] of this.view.probes) {
      if (!targets.some((each) => keyOfTarget(each) === key)) continue;
      this.log.info(
        { service, ...target },
        isDown ? "endpoint does not answer its probe" : "endpoint answers again",
      );
      this.view.outdate(service);
    }
    this.schedule();
  }
}
