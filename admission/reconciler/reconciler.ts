import type { Logger } from "pino";
import type { ApiClient } from "../../kube/client/client.js";
import type { LeaderElector } from "../../kube/install/lease.js";
import { RESOURCES } from "../../kube/resources.js";
import { disown, ownsFieldsOf, writeEdit, type EventText } from "../../kube/writes.js";
import type { KnownObject } from "../../routing/cluster/view.js";
import type { Scope } from "../../routing/facts/affected.js";
import { purposeOf, type Edit, type IngressOrService } from "../../routing/facts/edit.js";
import { identityOf, namespaceOf } from "../../routing/objects/objects.js";
import { VERDICTS } from "../../routing/objects/reasons.js";
import { everySideOf, plan, type Plan, type PlannedRoute } from "../../routing/plan/plan.js";
import type { Verdict } from "../../routing/plan/verdict/verdict.js";
import { detailOf } from "../../util/errors.js";
import type { ClusterState } from "../cluster-state.js";
import type { Metrics } from "../metrics.js";
import { eventFor, RefusalNotices } from "./events.js";
import { Guard, hasEverServed } from "./guard.js";
import { ObjectBackoff, WriteHolds } from "./holds.js";
import { objectsIn, WorkQueue } from "./work-queue.js";

export interface ReconciledCluster extends Pick<ClusterState, "cache" | "planOptions" | "recordEvent"> {
  readonly client: ApiClient;
  readonly elector: Pick<LeaderElector, "isLeader">;
  /** Whether this replica may write now. */
  readonly mayWrite: boolean;
  /** True for a moment after a pod's change. The replica may not write then, but it has missed nothing. */
  readonly isDiscovering: boolean;
  /** Grows when a validating policy or webhook has gone or changed. */
  readonly validatorRemovals: number;
  /** Told when any of these may have changed. */
  onStateChange(listener: () => void): void;
}

// Changes come in bursts, and on separate watches. A short wait sees them together.
const SETTLE_MS = 50;
// A plan goes stale while it is being written, so a long one is made again.
const MAX_WRITES_PER_PASS = 50;
// Bounds how long a missed change stays missed. A resync reads only the cache.
const RESYNC_MS = 600_000;

// Reviews wait while a plan is made, so a slow one is followed by a longer rest.
const REST_FACTOR = 3;
const MAX_REST_MS = 1_000;

/** Brings stored objects to the plan, where the webhook could not. */
export class Reconciler {
  private readonly queue: WorkQueue;
  private readonly guard: Guard;
  private readonly verdicts = new Map<string, Verdict[]>();
  private readonly failedPlans = new ObjectBackoff((object) => this.retry(object));
  private readonly holds = new WriteHolds((object) => this.retry(object));
  private readonly notices = new RefusalNotices((object, text) => this.recordEvent(object, text));
  private readonly resyncing = setInterval(() => this.resync(), RESYNC_MS);
  private timer?: NodeJS.Timeout;
  private pass?: Promise<void>;
  private optionsKey = "";
  private validatorRemovals = 0;
  private restMs = 0;
  private isStopped = false;

  constructor(
    private readonly cluster: ReconciledCluster,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {
    this.queue = new WorkQueue(cluster.cache);
    this.guard = new Guard({
      cache: cluster.cache,
      hasEverServed: (namespace, pod) => hasEverServed(cluster.client, namespace, pod),
      onChange: (service, isUrgent) => {
        if (isUrgent) this.queue.add(service);
        else this.queue.defer(service);
        this.schedule(SETTLE_MS);
      },
      log,
    });
    cluster.cache.onChange((before, after) => {
      if (before && !after) this.forget(before);
      if (!cluster.mayWrite && !cluster.isDiscovering) {
        this.queue.reset();
        return;
      }
      this.queue.noteChange(before, after);
      this.schedule(SETTLE_MS);
    });
    cluster.onStateChange(() => this.onStateChange());
  }

  /** As of the last pass. Only the leader plans, so it is empty in other replicas. */
  routesByVerdict(): Map<Verdict, number> {
    if (!this.cluster.elector.isLeader) return new Map();
    const all = [...this.verdicts.values()].flat();
    return new Map(VERDICTS.map((verdict) => [verdict, all.filter((each) => each === verdict).length]));
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    clearInterval(this.resyncing);
    await this.pass;
    this.guard.stop();
    this.failedPlans.stop();
    this.holds.stop();
  }

  private get isActive(): boolean {
    return !this.isStopped && this.cluster.mayWrite;
  }

  private onStateChange(): void {
    const { planOptions, elector, validatorRemovals } = this.cluster;
    if (validatorRemovals !== this.validatorRemovals) this.holds.endRefusals();
    this.validatorRemovals = validatorRemovals;
    if (!elector.isLeader || planOptions.isPaused) this.guard.forgetAll();
    const optionsKey = JSON.stringify(planOptions);
    const isIdle = !this.isActive && !this.cluster.isDiscovering;
    if (isIdle || optionsKey !== this.optionsKey) this.queue.reset();
    this.optionsKey = optionsKey;
    this.schedule(SETTLE_MS);
  }

  private resync(): void {
    this.notices.startRound();
    this.queue.resync();
    this.schedule(0);
  }

  private retry(object: KnownObject): void {
    this.queue.retry(object);
    this.schedule(0);
  }

  private schedule(delayMs: number): void {
    if (this.timer || this.pass || !this.isActive || this.queue.isEmpty) return;
    const waitMs = Math.max(delayMs, this.restMs);
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.pass = this.reconcile()
        .catch((error: unknown) => this.log.error({ err: error }, "reconciling failed, and will be retried"))
        .finally(() => {
          this.pass = undefined;
          this.schedule(0);
        });
    }, waitMs);
  }

  private async reconcile(): Promise<void> {
    if (!this.isActive) return;
    const scope = this.queue.take();
    try {
      await this.apply(this.planBatch(scope));
      await this.disownLeftovers(scope);
    } catch (error) {
      for (const object of objectsIn(scope)) this.failedPlans.retryLater(object);
      throw error;
    }
    for (const object of objectsIn(scope)) this.failedPlans.forget(object);
  }

  private planBatch(scope: Scope): Plan {
    const { cache, planOptions } = this.cluster;
    const started = performance.now();
    const planned = plan(cache, { ...planOptions, conditionOf: this.guard.conditionOf }, scope);
    const tookMs = performance.now() - started;
    this.restMs = tookMs > SETTLE_MS ? Math.min(tookMs * REST_FACTOR, MAX_REST_MS) : 0;
    const routes = everySideOf(planned.routes);
    this.notices.review(routes);
    this.queue.notePlanned(scope, routes);
    this.guard.follow(scope, routes);
    for (const object of scope.routeObjects) this.verdicts.set(identityOf(object), []);
    for (const { route, verdict } of planned.routes) this.verdicts.get(route.identity)?.push(verdict);
    return { routes, edits: planned.edits };
  }

  /** Withdrawals go first, since an edit that is no longer wanted may be doing harm. */
  private async apply({ routes, edits }: Plan): Promise<void> {
    // Looked up before the first wait, so that each patch is guarded by the version that was planned for.
    const work = edits
      .toSorted((a, b) => Number(purposeOf(b) === "withdraw") - Number(purposeOf(a) === "withdraw"))
      .flatMap((edit) => {
        const object = this.cluster.cache.get(edit.kind, edit.namespace, edit.name);
        return object && !this.holds.isHeld(object, edit) ? [{ edit, object }] : [];
      });
    for (const [index, { edit, object }] of work.entries()) {
      if (index < MAX_WRITES_PER_PASS && this.isActive) await this.write(edit, object, routes);
      else this.queue.defer(object);
    }
  }

  /** An edit takes two requests, and whoever made it may have died between them. */
  private async disownLeftovers({ routeObjects, services }: Scope): Promise<void> {
    const ingresses = routeObjects.filter((object) => object.kind === "Ingress");
    for (const object of [...ingresses, ...services].filter(ownsFieldsOf))
      if (this.isActive && !(await disown(this.cluster.client, object)))
        this.log.warn({ object: identityOf(object) }, "nearhop still owns its fields, until the next resync");
  }

  private async write(edit: Edit, object: IngressOrService, routes: PlannedRoute[]): Promise<void> {
    const { kind, namespace, name } = edit;
    const { client } = this.cluster;
    try {
      // If it has changed meanwhile, the watch brings the new version, and with it a new pass.
      if (!(await writeEdit(client, edit, object.metadata.resourceVersion))) return;
    } catch (error) {
      this.metrics.writeErrors.inc();
      this.log.warn({ kind, namespace, name, cause: detailOf(error) }, "patch failed, and will be retried");
      this.recordEvent(object, this.holds.noteFailure(object, edit, error));
      return;
    }
    this.metrics.edits.inc({ by: "reconciler", reason: purposeOf(edit) });
    const event = eventFor(edit, object, routes);
    this.log.info({ kind, namespace, name, change: event.message }, "patched");
    const told = this.holds.noteWrite(object, edit, event);
    if (told?.type === "Warning") this.log.warn({ kind, namespace, name }, told.message);
    this.recordEvent(object, told);
  }

  private recordEvent(object: IngressOrService, text: EventText | undefined): void {
    const { kind } = object;
    const { name, uid } = object.metadata;
    const { apiVersion } = RESOURCES[kind];
    if (text) this.cluster.recordEvent({ apiVersion, kind, namespace: namespaceOf(object), name, uid }, text);
  }

  private forget(object: KnownObject): void {
    this.verdicts.delete(identityOf(object));
    this.failedPlans.forget(object);
    this.holds.forget(object);
    this.notices.forget(identityOf(object));
  }
}
