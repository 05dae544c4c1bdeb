import type { Logger } from "pino";
import type { ProbeSettings } from "../../../util/prober.js";
import type { SidecarState } from "../../state.js";
import type { ChoiceInputs } from "../../worker/choices.js";
import { Steering } from "../../worker/steering.js";
import type { ServedKind } from "../protocol.js";
import type { ShownNames, WholeSlices } from "../state-files.js";
import { FilteredView } from "./view.js";
import { WatchCache } from "./watch-cache.js";

/** Keeps the watch caches up to date from the cache and the pods' health. */
export class Publisher extends Steering<FilteredView> {
  private caches?: Record<ServedKind, WatchCache>;

  constructor(
    sidecar: SidecarState,
    private readonly parts: { shownNames: ShownNames; wholeSlices: WholeSlices; log: Logger },
    probing?: Partial<ProbeSettings>,
  ) {
    super(sidecar, new FilteredView(), parts.log, probing);
  }

  watchCacheFor(kind: ServedKind): WatchCache {
    if (kind === "Endpoints" && !this.view.includesEndpoints) {
      this.view.includesEndpoints = true;
      this.view.outdate();
      this.publish();
    }
    return this.watchCaches[kind];
  }

  /** Forgets the names of the objects that were gone at the last sweep too. */
  sweep(): void {
    if (!this.isServing) return;
    const inUse = [this.watchCaches.EndpointSlice];
    if (this.view.includesEndpoints) inUse.push(this.watchCaches.Endpoints);
    const shown = inUse.flatMap((watchCache) => watchCache.list());
    this.parts.shownNames.sweep(shown, Math.min(...inUse.map(({ version }) => version)));
  }

  protected deliver(inputs: ChoiceInputs): void {
    const { shownNames, wholeSlices } = this.parts;
    if (this.state === "syncing") wholeSlices.reset();
    const changes = this.view.refresh({
      ...inputs,
      onWhole: (service, slices) => wholeSlices.keep(service, slices),
    });
    for (const { object, isDeleted } of changes) if (!isDeleted) shownNames.note(object);
    for (const [kind, watchCache] of Object.entries(this.watchCaches))
      watchCache.record(changes.filter(({ object }) => object.kind === kind));
  }

  /** Made at first use, so that their versions lie above those that a fallback watch gave out while the cluster was read. */
  private get watchCaches(): Record<ServedKind, WatchCache> {
    return (this.caches ??= {
      EndpointSlice: new WatchCache(Date.now()),
      Endpoints: new WatchCache(Date.now()),
    });
  }
}
