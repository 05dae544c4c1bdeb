import type { ObjectCache } from "../kube/cache.js";
import type { EventSubject, EventText } from "../kube/events.js";
import type { IngressOrService, InstallFacts, Kind, PlanOptions, Service } from "../routing/index.js";
import type { Validator } from "./validators/validator.js";
import type { InjectionSettings } from "./webhook/injection/container.js";

/** What the webhook knows of the cluster, be it a live one or a set of files. */
export interface ClusterState {
  readonly cache: ObjectCache;
  readonly isReady: boolean;
  /** The same object for as long as the settings are the same. */
  readonly planOptions: PlanOptions;
  /** The x of Kubernetes 1.x. */
  readonly minor: number;
  /** Unset when the server injects no sidecars. */
  readonly injection?: InjectionSettings;
  /** Asks the API for a Service that the cache lacks. Undefined if there is none; rejects if that cannot be told. */
  fetchService(namespace: string, name: string): Promise<Service | undefined>;
  readonly validators: readonly Validator[];
  /** Whether the validators take this stored object as it is. Undefined if that cannot be told. */
  isStillAccepted(object: IngressOrService): Promise<boolean | undefined>;
  /** False while the API refuses the server this kind, so that the cache says nothing about it. */
  mayList(kind: Kind): boolean;
  /** Records an Event in the background. */
  recordEvent(subject: EventSubject, text: EventText): void;
}

export function installFactsOf({
  minor,
  injection,
}: Pick<ClusterState, "minor" | "injection">): InstallFacts {
  const { serviceAccounts, inject, resources, image } = injection ?? {};
  return { minor, serviceAccounts, inject, resources, image };
}

export function fixedClusterState(
  cache: ObjectCache,
  planOptions: PlanOptions,
  sidecars: Pick<ClusterState, "minor" | "injection">,
): ClusterState {
  return {
    cache,
    planOptions: { ...planOptions, hasServer: true, injection: installFactsOf(sidecars) },
    isReady: true,
    ...sidecars,
    fetchService: () => Promise.resolve(undefined),
    mayList: () => true,
    validators: [],
    isStillAccepted: () => Promise.resolve(undefined),
    recordEvent: () => undefined,
  };
}
