// What a pod's status, and the pod itself, tell of the container called nearhop.
import { text } from "node:stream/consumers";
import type { ApiClient } from "../../kube/client/client.js";
import { networkError } from "../../kube/client/errors.js";
import { pathOf, RESOURCES } from "../../kube/resources.js";
import { namespaceOf, type Pod } from "../../routing/objects/objects.js";
import { sidecarContainerOf } from "../../routing/objects/sidecar.js";

const PAGE_TIMEOUT_MS = 3_000;
export const MAX_PODS_ASKED = 50;

interface ReportedContainer {
  name: string;
  state?: { running?: object; waiting?: { reason?: string }; terminated?: { reason?: string } };
  lastState?: { terminated?: { reason?: string; finishedAt?: string } };
}

export type PodWithStatus = Pod & {
  metadata: { deletionTimestamp?: string };
  status?: {
    conditions?: { type: string; status: string; message?: string }[];
    containerStatuses?: ReportedContainer[];
    initContainerStatuses?: ReportedContainer[];
  };
};

export function isLive({ metadata, status }: PodWithStatus): boolean {
  return metadata.deletionTimestamp === undefined && !["Succeeded", "Failed"].includes(status?.phase ?? "");
}

export function containerIn({ status }: PodWithStatus): ReportedContainer | undefined {
  const containers = [...(status?.containerStatuses ?? []), ...(status?.initContainerStatuses ?? [])];
  return containers.find(({ name }) => name === "nearhop");
}

/** Undefined while the container runs. */
export function whyNotRunning(pod: PodWithStatus): string | undefined {
  const { state, lastState } = containerIn(pod) ?? {};
  if (state?.running) return undefined;
  const now = (state?.waiting ?? state?.terminated)?.reason ?? whyUnscheduled(pod) ?? "Pending";
  const before = lastState?.terminated?.reason;
  return `${now.replace(/\.$/, "")}${before ? ` after ${before}` : ""}`;
}

function whyUnscheduled({ status }: PodWithStatus): string | undefined {
  return status?.conditions?.find(({ type }) => type === "PodScheduled")?.message;
}

/** Asks the API server to fetch a page from a pod or a Service. It checks no certificate on that hop. */
export async function fetchThroughApi(client: ApiClient, objectPath: string, page: string): Promise<string> {
  const limits = { timeoutMs: PAGE_TIMEOUT_MS, signal: AbortSignal.timeout(2 * PAGE_TIMEOUT_MS) };
  const body = await client.stream(`${objectPath}/proxy${page}`, { ...limits, accept: "*/*" });
  return text(body).catch((error: unknown) => {
    throw networkError(client.server, error);
  });
}

export function sidecarMetricsOf(client: ApiClient, pod: Pod): Promise<string> {
  const port = sidecarContainerOf(pod)?.ports?.find(({ name }) => name === "nearhop-metrics")?.containerPort;
  const path = `${pathOf(RESOURCES.Pod, namespaceOf(pod), pod.metadata.name)}:${port}`;
  return fetchThroughApi(client, path, "/metrics");
}
