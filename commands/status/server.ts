// The server's replicas, its leader and its settings.
import type { ApiError } from "../../kube/client/errors.js";
import { readPause } from "../../kube/pause.js";
import { RESOURCES } from "../../kube/resources.js";
import { askedModeOf, podOf, POLICIES, settingsRefusal, sourcesOf } from "../../routing/index.js";
import { abbreviated } from "../../util/collections.js";
import { attempt, failed, optional, passed, required, type StatusLine } from "./check.js";
import type { ClusterReading } from "./cluster.js";
import { argumentsIn, listWhole, SERVER_SELECTOR, type FoundInstall } from "./install.js";
import { isLive, whyNotRunning, type PodWithStatus } from "./pods.js";

export const REAPPLY = "Apply the chart again, with helm upgrade or a sync.";

export function logCommand({ namespace }: FoundInstall): string {
  return `kubectl -n ${namespace} logs -l ${SERVER_SELECTOR} --tail=50`;
}

/** False only where it is known that no replica is ready. */
export function mayBeServing({ deployment, leader }: FoundInstall): boolean {
  if (deployment === undefined) return leader !== undefined;
  const readable = optional(deployment);
  return !readable || (readable.status?.readyReplicas ?? 0) > 0;
}

export async function checkServer(install: FoundInstall): Promise<StatusLine> {
  const { namespace } = install;
  const deployment = required(install.deployment);
  if (!deployment) {
    const leader = required(install.leader);
    return leader === undefined
      ? failed("server", `The namespace ${namespace} has no Deployment of nearhop.`, REAPPLY)
      : passed("server", `A server runs on ${leader}, without a Deployment.`);
  }
  const name = `Deployment ${namespace}/${deployment.metadata.name}`;
  const wanted = Number(deployment.spec?.replicas ?? 1);
  const ready = deployment.status?.readyReplicas ?? 0;
  if (wanted === 0)
    return failed(
      "server",
      `${name} is scaled to 0. Its edits stay, and none is made or withdrawn.`,
      `kubectl -n ${namespace} scale deployment ${deployment.metadata.name} --replicas=2`,
    );
  const count = `${name} has ${ready} of ${wanted} replicas ready`;
  const { replicas = 0, updatedReplicas = 0 } = deployment.status ?? {};
  // The old replicas stay ready for as long as a new one is not.
  const old = replicas - updatedReplicas;
  if (ready >= wanted && old === 0) return passed("server", `${count}.`);
  const state = old > 0 ? `${count}, but its rollout has yet to replace ${old}` : count;
  const stuck = await findStuckPod(install);
  if (!stuck) return failed("server", `${state}.`, `Read why in its log: ${logCommand(install)}`);
  return failed("server", `${state}: ${stuck.cause}.`, `kubectl -n ${namespace} describe ${stuck.object}`);
}

async function findStuckPod({
  client,
  namespace,
}: FoundInstall): Promise<{ cause: string; object: string } | undefined> {
  const selection = { namespace, labelSelector: SERVER_SELECTOR };
  const pods = optional(await attempt(listWhole<PodWithStatus>(client, RESOURCES.Pod, selection)));
  const live = pods?.filter(isLive);
  if (live?.length === 0) return { cause: "it has no pod", object: `replicaset -l ${SERVER_SELECTOR}` };
  const pod = live?.find(whyNotRunning);
  return pod && { cause: `a pod is not running (${whyNotRunning(pod)})`, object: `pod ${pod.metadata.name}` };
}

export function checkLeader(install: FoundInstall): StatusLine {
  const leader = required(install.leader);
  if (leader !== undefined) return passed("leader", `${leader} holds the Lease.`);
  return failed(
    "leader",
    "No replica renews the Lease, so stored objects are not reconciled.",
    mayBeServing(install)
      ? `An election takes up to 20 s. If this stays, read the log: ${logCommand(install)}`
      : "Get the server running first.",
  );
}

export function checkPolicy(install: FoundInstall): StatusLine | [] {
  const server = argumentsIn(required(install.deployment));
  if (!server) return [];
  const { defaultPolicy = "auto", excludedNamespaces, adoptExisting } = server;
  if (!POLICIES.some((policy) => policy === defaultPolicy))
    return failed(
      "policy",
      `The default policy is ${JSON.stringify(defaultPolicy)}, with which the server does not start.`,
      `Set the chart value defaultPolicy to one of ${POLICIES.join(", ")}.`,
    );
  const sentences = [
    `The default policy is ${defaultPolicy}.`,
    adoptExisting ? "Older Ingresses are managed too." : "Ingresses older than the install are only audited.",
    ...(excludedNamespaces.length > 0 ? [`Nothing is edited in ${abbreviated(excludedNamespaces, 6)}.`] : []),
  ];
  return passed("policy", sentences.join(" "));
}

/** With `only`, a pause of other namespaces is told, and is no failure. */
export async function checkPause({ client, namespace }: FoundInstall, only?: string): Promise<StatusLine> {
  const { isPaused, pausedNamespaces } = await readPause(client, namespace);
  const effect = "the server edits nothing, and the sidecars stand aside";
  const resume = "When the cause is mended, run: nearhop resume";
  if (isPaused) return failed("pause", `nearhop is paused everywhere: ${effect}.`, resume);
  if (pausedNamespaces.length === 0) return passed("pause", "Nothing is paused.");
  const places = abbreviated(pausedNamespaces, 10);
  if (only !== undefined && !pausedNamespaces.includes(only))
    return passed("pause", `nearhop is paused in ${places}, but not in ${only}.`);
  const one = only ?? (pausedNamespaces.length === 1 ? pausedNamespaces[0] : undefined);
  return failed(
    "pause",
    `nearhop is paused in ${places}: there ${effect}.`,
    one ? `${resume} -n ${one}` : resume,
  );
}

/** Only the leader tells what it cannot read, so without one there is no line. */
export function checkSettings(
  install: FoundInstall,
  refused: string[] | ApiError,
  reading: ClusterReading,
): StatusLine | [] {
  if (required(install.leader) === undefined) return [];
  const refusals = required(refused)
    .filter((source) => !isNeededOnlyBySidecars(source, reading))
    .map(settingsRefusal);
  if (refusals.length === 0)
    return passed("settings", "The server may read the settings of every controller that it switches.");
  const joined = (texts: string[]): string => [...new Set(texts)].join(" ");
  return failed(
    "settings",
    joined(refusals.map(({ message }) => message)),
    joined(refusals.map(({ action }) => action)),
  );
}

/** A sidecar reads its controller's settings with the controller's own account. */
function isNeededOnlyBySidecars(source: string, { snapshot, routes, injection }: ClusterReading): boolean {
  const readers = optional(snapshot)?.cache.discovery.discovered.processes.filter((process) =>
    sourcesOf({ controller: process.controller, process }).includes(source),
  );
  if (
    !readers?.length ||
    readers.some(({ workload }) => askedModeOf(podOf(workload), injection) === undefined)
  )
    return false;
  return !routes().some(
    ({ route }) =>
      !route.unknown && route.policy.policy === "always" && route.instance.sources.includes(source),
  );
}
