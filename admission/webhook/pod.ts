// The webhook's part for pods.
import type { EventSubject } from "../../kube/events.js";
import { PLAN_KINDS } from "../../kube/kinds.js";
import {
  actionFor,
  askedModeOf,
  eligibilityOf,
  sidecarIn,
  WORKLOAD_KINDS,
  workloadOf,
  type Eligibility,
  type Placement,
  type Pod,
  type Reason,
} from "../../routing/index.js";
import type { Metrics } from "../metrics.js";
import type { Mutation, ReviewRequest } from "./review.js";
import { installFactsOf, type ClusterState } from "../cluster-state.js";
import { inject } from "./injection/inject.js";
import type { FullPod } from "./injection/pod.js";

const NO_IMAGE: Reason = {
  code: "service-account-not-listed",
  message: "The server was started without --sidecar-image, so it injects for no service account.",
};

export function reviewPod(request: ReviewRequest, cluster: ClusterState, metrics: Metrics): Mutation {
  const sent = request.object as FullPod;
  // Containers cannot be added to a pod that exists.
  if (request.operation !== "CREATE" || sidecarIn(sent)) return {};
  const pod = podIn(request);
  const { injection } = cluster;
  if (askedModeOf(pod, injection ?? {}) === undefined) return {};
  const { placement, refusal = NO_IMAGE } = eligibilityIn(cluster, pod);
  if (placement && injection) {
    const unset = whySettingIsUnset(placement);
    if (!request.dryRun) {
      metrics.edits.inc({ by: "webhook", reason: `inject-${placement.mode}` });
      for (const message of unset)
        cluster.recordEvent(subjectOf(pod, cluster), { type: "Warning", reason: "SettingNotAdded", message });
    }
    return {
      edited: inject(sent, placement, injection),
      warnings: [`injected the ${placement.mode} sidecar`, ...unset],
    };
  }
  const message = `${refusal.code}: ${refusal.message} ${actionFor(refusal.code) ?? ""}`.trim();
  if (!request.dryRun) {
    metrics.skips.inc({ reason: refusal.code });
    cluster.recordEvent(subjectOf(pod, cluster), { type: "Warning", reason: "SidecarDeclined", message });
  }
  return { warnings: [`no sidecar: ${message}`] };
}

/** With the name and namespace that it has yet to be given. */
function podIn(request: ReviewRequest): Pod {
  const sent = request.object as FullPod & { metadata: { generateName?: string } };
  const name = sent.metadata.name || (sent.metadata.generateName ?? "");
  const namespace = request.namespace ?? sent.metadata.namespace;
  return { ...sent, kind: "Pod", metadata: { ...sent.metadata, name, namespace } };
}

function whySettingIsUnset(placement: Placement): string[] {
  const setting = placement.mode === "filter" ? placement.setting : undefined;
  return setting?.in === "nowhere" ? [`slow-updates: ${setting.message}`] : [];
}

function eligibilityIn(cluster: ClusterState, pod: Pod): Eligibility {
  const { cache } = cluster;
  const facts = { view: cache, discovery: cache.discovery, ...installFactsOf(cluster) };
  const eligibility = eligibilityOf(pod, {
    ...facts,
    refusedSettings: cluster.planOptions.refusedSettings,
    isArriving: true,
  });
  const unread = PLAN_KINDS.limits.filter((kind) => !cluster.mayList(kind));
  if (eligibility.refusal || unread.length === 0) return eligibility;
  const message = `The server may not list ${unread.join("s or ")}s, so it cannot tell whether the sidecar would fit.`;
  return { refusal: { code: "limits-unknown", message } };
}

/** `kubectl describe` shows an Event only if it has the object's uid. */
function subjectOf(pod: Pod, { cache }: ClusterState): EventSubject {
  const workload = workloadOf(pod);
  const owner = pod.metadata.ownerReferences?.find(({ controller }) => controller);
  const kind = WORKLOAD_KINDS.find((each) => each === workload.kind);
  const uid =
    owner?.kind === workload.kind
      ? owner.uid
      : kind && cache.get(kind, workload.namespace, workload.name)?.metadata.uid;
  return { ...workload, apiVersion: owner?.apiVersion ?? "v1", uid };
}
