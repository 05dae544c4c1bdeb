import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { InformerCache } from "../kube/cache/informer-cache.js";
import { PLAN_KINDS } from "../kube/cache/snapshot.js";
import type { ApiClient } from "../kube/client/client.js";
import { hasStatus } from "../kube/client/errors.js";
import { LeaderElector } from "../kube/install/lease.js";
import { askDistributions, readMinorVersion } from "../kube/release.js";
import { pathOf, RESOURCES } from "../kube/resources.js";
import { isStillAccepted, recordEvent, type EventSubject, type EventText } from "../kube/writes.js";
import type { Kind } from "../routing/cluster/view.js";
import type { ObjectCache } from "../routing/facts/cache.js";
import type { IngressOrService } from "../routing/facts/edit.js";
import type { Policy } from "../routing/facts/policy.js";
import type { Service } from "../routing/objects/objects.js";
import type { PlanOptions } from "../routing/plan/decide/routes.js";
import type { Distribution } from "../routing/topology/locality.js";
import { detailOf } from "../util/errors.js";
import type { ClusterState } from "./cluster-state.js";
import { followInjection } from "./current-injection.js";
import type { ReconciledCluster } from "./reconciler/reconciler.js";
import { SettingsAccess } from "./settings-access.js";
import { ValidatorWatch } from "./validator-watch.js";
import type { InjectionSettings } from "./webhook/injection/inject.js";
import type { Validator } from "./webhook/validators.js";

interface ManagerOptions {
  serverNamespace: string;
  defaultPolicy: Policy;
  adoptExisting: boolean;
  excludedNamespaces?: readonly string[];
  injection?: InjectionSettings;
}

// A review waits for this, and the API server for the review.
const LOOKUP_TIMEOUT_MS = 1_000;
// A control plane can be upgraded under a running server.
const RELEASE_INTERVAL_MS = 600_000;
const RELEASE_RETRY_MS = 2_000;
const INJECTION_KINDS = [...PLAN_KINDS.proxy, ...PLAN_KINDS.limits];

/**
 * A real cluster, as the webhook and the reconciler see it. It joins four sources, each with a loop of its own: the
 * objects, the validators, the Lease and the API's release. It is ready once each has been heard from.
 */
export class Manager implements ClusterState, ReconciledCluster {
  readonly informers: InformerCache;
  readonly cache: ObjectCache;
  injection?: InjectionSettings;
  readonly elector: LeaderElector;
  private minor?: number;
  private readonly validatorWatch: ValidatorWatch;
  private readonly settingsAccess: SettingsAccess;
  private distributions?: readonly Distribution[];
  private hasTriedLease = false;
  private leaseProblem?: string;
  private readonly stopping = new AbortController();
  private readonly startedAt = new Date().toISOString().replace(/\.\d+/, "");
  private notify = (): void => undefined;

  constructor(
    readonly client: ApiClient,
    private readonly options: ManagerOptions,
    private readonly log: Logger,
  ) {
    const { serverNamespace, injection } = options;
    this.injection = injection;
    this.informers = new InformerCache(client, {
      required: [...PLAN_KINDS.routes, ...PLAN_KINDS.policies],
      optional: [
        ...PLAN_KINDS.places,
        ...PLAN_KINDS.controllers,
        ...PLAN_KINDS.supplements,
        ...(injection ? INJECTION_KINDS : []),
      ],
      serverNamespace,
      log,
    });
    this.cache = this.informers.cache;
    followInjection(this.cache, options, (current) => {
      this.injection = current;
      if (current) this.informers.add(INJECTION_KINDS);
    });
    this.settingsAccess = new SettingsAccess(this.informers, log);
    this.informers.onStateChange(() => this.notify());
    this.validatorWatch = new ValidatorWatch(client, log, () => this.notify());
    this.elector = new LeaderElector(client, {
      namespace: serverNamespace,
      identity: `${hostname()}_${randomUUID()}`,
      onAttempt: (error) => this.afterLeaseAttempt(error),
    });
  }

  get isReady(): boolean {
    return (
      this.informers.isSynced &&
      this.validatorWatch.isSettled &&
      this.distributions !== undefined &&
      this.hasTriedLease
    );
  }

  get isDiscovering(): boolean {
    return this.informers.isDiscovering;
  }

  get mayWrite(): boolean {
    return this.isReady && this.elector.isLeader && this.informers.isFresh && !this.informers.isPaused;
  }

  get planOptions(): PlanOptions {
    const { defaultPolicy, adoptExisting, excludedNamespaces } = this.options;
    return {
      defaultPolicy,
      excludedNamespaces,
      hasServer: true,
      injection: { minor: this.minor, ...this.injection },
      distributions: this.distributions ?? [],
      adoptsFrom: adoptExisting ? undefined : (this.elector.createdAt ?? this.startedAt),
      ...this.informers.pause,
      ...this.settingsAccess.unread,
    };
  }

  get validators(): Validator[] {
    return this.validatorWatch.validators;
  }

  get validatorRemovals(): number {
    return this.validatorWatch.removals;
  }

  mayList(kind: Kind): boolean {
    return !this.informers.watches.some(({ name, error }) => name === kind && hasStatus(error, 403));
  }

  isStillAccepted(object: IngressOrService): Promise<boolean | undefined> {
    return isStillAccepted(this.client, object, LOOKUP_TIMEOUT_MS);
  }

  fetchService(namespace: string, name: string): Promise<Service | undefined> {
    const path = pathOf(RESOURCES.Service, namespace, name);
    return this.client.find<Service>(path, { timeoutMs: LOOKUP_TIMEOUT_MS });
  }

  recordEvent(subject: EventSubject, text: EventText): void {
    const { kind, namespace, name } = subject;
    recordEvent(this.client, subject, text).catch((error: unknown) =>
      this.log.warn({ kind, namespace, name, cause: detailOf(error) }, "the Event was not recorded"),
    );
  }

  /** There is one listener, the reconciler. */
  onStateChange(listener: () => void): void {
    this.notify = listener;
  }

  start(): void {
    this.informers.start();
    this.validatorWatch.start();
    this.elector.start();
    void this.followRelease(this.stopping.signal);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.informers.stop();
    this.validatorWatch.stop();
    await this.elector.stop();
  }

  private async followRelease(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      let delayMs = RELEASE_INTERVAL_MS;
      try {
        this.minor = await readMinorVersion(this.client);
        await this.validatorWatch.lookForFiles(this.minor);
        this.distributions = await askDistributions(this.client, this.minor);
        this.notify();
      } catch (error) {
        delayMs = RELEASE_RETRY_MS;
        this.log.warn(
          { cause: detailOf(error) },
          "cannot tell which trafficDistribution values the cluster accepts",
        );
      }
      await sleep(delayMs, undefined, { signal }).catch(() => undefined);
    }
  }

  private afterLeaseAttempt(error: unknown): void {
    const problem = error === undefined ? undefined : detailOf(error);
    if (problem && problem !== this.leaseProblem)
      this.log.warn({ cause: problem }, "cannot hold the Lease, so not reconciling");
    this.leaseProblem = problem;
    this.hasTriedLease = true;
    this.settingsAccess.publish(this.client, this.options.serverNamespace, this.elector.isLeader);
    this.notify();
  }
}
