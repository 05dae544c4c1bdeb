import type { Logger } from "pino";
import { detailOf } from "../../util/errors.js";
import { RESOURCES } from "../../kube/resources.js";
import { writeEdit, type EventText } from "../../kube/writes.js";
import { describeEdit, type Edit, type IngressOrService } from "../../routing/plan/edits.js";
import { identityOf } from "../../routing/objects/objects.js";
import { plan, type PlannedRoute } from "../../routing/plan/plan.js";
import { VERDICTS, type Verdict } from "../../routing/plan/verdict.js";
import type { Manager } from "../manager.js";
import { purposeOf, type Metrics } from "../metrics.js";
import { WorkQueue } from "./work-queue.js";

// Changes come in bursts, and on separate watches. A short wait sees them together.
const SETTLE_MS = 50;
// A plan goes stale while it is being written, so a long one is made again.
const MAX_WRITES_PER_PASS = 50;
const FIRST_RETRY_MS = 1_000;
const MAX_RETRY_MS = 300_000;

const EVENT_REASONS = {
  withdraw: "Withdrawn",
  switch: "Switched",
  distribution: "TopologySet",
  mark: "MarkUpdated",
};

/** Brings stored objects to the plan, where the webhook could not. */
export class Reconciler {
  private readonly queue: WorkQueue;
  private readonly verdicts = new Map<string, Verdict[]>();
  private readonly retries = new Map<string, { delayMs: number; timer?: NodeJS.Timeout }>();
  private timer?: NodeJS.Timeout;
  private pass?: Promise<void>;
  private optionsKey = "";
  private isStopped = false;

  constructor(
    private readonly cluster: Manager,
    private readonly metrics: Metrics,
    private readonly log: Logger,
  ) {
    this.queue = new WorkQueue(cluster.cache);
    cluster.cache.onChange((before, after) => {
      if (before && !after) this.forget(identityOf(before));
      if (!cluster.mayWrite) {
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
    const counts = new Map(VERDICTS.map((verdict) => [verdict, 0]));
    for (const verdict of [...this.verdicts.values()].flat())
      counts.set(verdict, (counts.get(verdict) ?? 0) + 1);
    return counts;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    await this.pass;
    for (const { timer } of this.retries.values()) clearTimeout(timer);
  }

  private get isActive(): boolean {
    return !this.isStopped && this.cluster.mayWrite;
  }

  private onStateChange(): void {
    const optionsKey = `${this.cluster.planOptions.distributions.join()} ${this.cluster.elector.createdAt ?? ""}`;
    if (!this.isActive || optionsKey !== this.optionsKey) this.queue.reset();
    this.optionsKey = optionsKey;
    this.schedule(SETTLE_MS);
  }

  private schedule(delayMs: number): void {
    if (this.timer || this.pass || !this.isActive || this.queue.isEmpty) return;
    this.timer = setTimeout(() => {
      this.timer = undefined;
      this.pass = this.reconcile()
        .catch((error: unknown) => this.log.error({ err: error }, "planning failed"))
        .finally(() => {
          this.pass = undefined;
          this.schedule(0);
        });
    }, delayMs);
  }

  private async reconcile(): Promise<void> {
    if (!this.isActive) return;
    const { cache, planOptions } = this.cluster;
    const scope = this.queue.take();
    const { routes, edits } = plan(cache, planOptions, scope, cache.discovery);
    for (const object of scope.routeObjects) this.verdicts.set(identityOf(object), []);
    for (const { route, verdict } of routes) this.verdicts.get(identityOf(route.object))?.push(verdict);

    // Looked up before the first wait, so that each patch is guarded by the version that was planned for.
    const work = edits
      .toSorted((a, b) => Number(purposeOf(b) === "withdraw") - Number(purposeOf(a) === "withdraw"))
      .flatMap((edit) => {
        const object = cache.get(edit.kind, edit.namespace, edit.name);
        return object && !this.retries.get(identityOf(object))?.timer ? [{ edit, object }] : [];
      });
    for (const [index, { edit, object }] of work.entries()) {
      if (index < MAX_WRITES_PER_PASS && this.cluster.mayWrite && !this.isStopped)
        await this.write(edit, object, routes);
      else this.queue.defer(object);
    }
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
      this.retryLater(object);
      return;
    }
    this.retries.delete(identityOf(object));
    this.metrics.countEdit("reconciler", edit);
    const event = eventFor(edit, object, routes);
    this.log.info({ kind, namespace, name, change: event.message }, "patched");
    const subject = {
      apiVersion: RESOURCES[kind].apiVersion,
      kind,
      namespace,
      name,
      uid: object.metadata.uid,
    };
    this.cluster.recordEvent(subject, event);
  }

  private retryLater(object: IngressOrService): void {
    const identity = identityOf(object);
    const delayMs = Math.min((this.retries.get(identity)?.delayMs ?? FIRST_RETRY_MS / 2) * 2, MAX_RETRY_MS);
    const timer = setTimeout(() => {
      this.retries.set(identity, { delayMs });
      this.queue.add(object);
      this.schedule(0);
    }, delayMs);
    this.retries.set(identity, { delayMs, timer });
  }

  private forget(identity: string): void {
    this.verdicts.delete(identity);
    clearTimeout(this.retries.get(identity)?.timer);
    this.retries.delete(identity);
  }
}

function eventFor(edit: Edit, object: IngressOrService, routes: PlannedRoute[]): EventText {
  const purpose = purposeOf(edit);
  const own = routes.filter(
    ({ route }) => route.object === object || (!route.unknown && route.service.live === object),
  );
  const telling = own.find(({ verdict }) => verdict !== "no-topology") ?? own[0];
  const reason = telling?.reasons[0];
  const why = reason ? ` (${reason.code}: ${reason.message})` : "";
  return { type: "Normal", reason: EVENT_REASONS[purpose], message: describeEdit(edit) + why };
}
