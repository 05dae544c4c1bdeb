import type { ApiClient } from "../../kube/client/client.js";
import { listAll } from "../../kube/client/list.js";
import { RESOURCES } from "../../kube/resources.js";

interface PodTimes {
  status?: {
    startTime?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
  };
}

// The two times are in whole seconds, and are written a moment apart.
const SLACK_MS = 1_000;

/** Whether a pod has ever been ready. One that never was has had its Ready condition unchanged since its start. */
export async function hasEverServed(client: ApiClient, namespace: string, name: string): Promise<boolean> {
  let status: PodTimes["status"];
  // The server may list pods, but not get them.
  await listAll(client, RESOURCES.Pod, { namespace, fieldSelector: `metadata.name=${name}` }, ([pod]) => {
    status = (pod as PodTimes | undefined)?.status;
  });
  const ready = status?.conditions?.find(({ type }) => type === "Ready");
  const changedAfterMs = Date.parse(ready?.lastTransitionTime ?? "") - Date.parse(status?.startTime ?? "");
  return ready?.status === "True" || changedAfterMs > SLACK_MS;
}
