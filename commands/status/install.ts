// Finds the install. The chart gives its objects fixed names, whatever the release and the namespace are called.
import { setTimeout as sleep } from "node:timers/promises";
import { ObjectCache } from "../../kube/cache.js";
import type { ApiClient } from "../../kube/client/client.js";
import { ignoreNotFound, type ApiError } from "../../kube/client/errors.js";
import { listAll, type Selection } from "../../kube/client/list.js";
import { findServerArguments, type ServerArguments } from "../../kube/install-settings.js";
import { LEASE_NAME, LEASES } from "../../kube/leader-election.js";
import { DEFAULT_SERVER_NAMESPACE, findServerNamespaces } from "../../kube/pause.js";
import { pathOf, RESOURCES, type Resource } from "../../kube/resources.js";
import {
  isNearhopServer,
  type KubeObject,
  type LabelSelector,
  type ObjectOfKind,
} from "../../routing/index.js";
import { attempt, optional } from "./check.js";

export const SERVER_SELECTOR = "app.kubernetes.io/name=nearhop";
const CONFIGURATION_PATH = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nearhop";
// The leader renews every 2 s.
const RENEWAL_WAIT_MS = 3_000;

export interface RegisteredWebhook {
  name: string;
  namespaceSelector?: LabelSelector;
  clientConfig: { caBundle?: string; service?: { namespace: string; name: string; port?: number } };
}

type ServerDeployment = ObjectOfKind["Deployment"] & {
  status?: { replicas?: number; readyReplicas?: number; updatedReplicas?: number };
};

interface LeaderLease extends KubeObject {
  spec?: { holderIdentity?: string; leaseDurationSeconds?: number; renewTime?: string };
}

/** Each part is undefined where it is absent, and an error where it could not be read. */
export interface FoundInstall {
  client: ApiClient;
  namespace: string;
  webhooks: RegisteredWebhook[] | ApiError | undefined;
  deployment: ServerDeployment | ApiError | undefined;
  /** The pod or host that holds the Lease and renews it. */
  leader: string | ApiError | undefined;
}

export async function findInstall(client: ApiClient, named: string | undefined): Promise<FoundInstall> {
  const webhooks = await attempt(readWebhooks(client));
  const served = named ?? optional(webhooks)?.[0]?.clientConfig.service?.namespace;
  const everywhere = served === undefined ? await attempt(findDeployment(client)) : undefined;
  const namespace =
    served ??
    optional(everywhere)?.metadata.namespace ??
    (await findServerNamespaces(client))[0] ??
    DEFAULT_SERVER_NAMESPACE;
  const [deployment, leader] = await Promise.all([
    attempt(findDeployment(client, namespace)),
    attempt(readLeader(client, namespace)),
  ]);
  // That a guessed namespace has no server proves nothing, where the others could not be searched.
  return { client, namespace, webhooks, deployment: deployment ?? everywhere, leader };
}

export function isAbsent({ webhooks, deployment, leader }: FoundInstall): boolean {
  return [webhooks, deployment, optional(leader)].every((part) => part === undefined);
}

export function argumentsIn(deployment: ServerDeployment | undefined): ServerArguments | undefined {
  return deployment && findServerArguments(new ObjectCache([deployment]));
}

/** With every field, where a snapshot keeps only what the rules read. */
export async function listWhole<T extends KubeObject>(
  client: ApiClient,
  resource: Resource,
  selection: Selection,
): Promise<T[]> {
  let found: T[] = [];
  await listAll(client, resource, selection, (items, isFirstPage) => {
    found = [...(isFirstPage ? [] : found), ...(items as T[])];
  });
  return found;
}

async function readWebhooks(client: ApiClient): Promise<RegisteredWebhook[] | undefined> {
  const read = client.get<{ webhooks?: RegisteredWebhook[] }>(CONFIGURATION_PATH);
  return (await read.catch(ignoreNotFound))?.webhooks;
}

async function findDeployment(client: ApiClient, namespace?: string): Promise<ServerDeployment | undefined> {
  const selection = namespace === undefined ? { labelSelector: SERVER_SELECTOR } : { namespace };
  return (await listWhole<ServerDeployment>(client, RESOURCES.Deployment, selection)).find(isNearhopServer);
}

async function readLeader(client: ApiClient, namespace: string): Promise<string | undefined> {
  const read = async (): Promise<LeaderLease["spec"]> =>
    (await client.get<LeaderLease>(pathOf(LEASES, namespace, LEASE_NAME)).catch(ignoreNotFound))?.spec;
  const holderOf = (spec: LeaderLease["spec"]): string | undefined => spec?.holderIdentity?.split("_")[0];
  const first = await read();
  if (!first?.holderIdentity) return undefined;
  const ageMs = Math.abs(Date.now() - Date.parse(first.renewTime ?? ""));
  if (ageMs < 1000 * (first.leaseDurationSeconds ?? 0)) return holderOf(first);
  // This machine's clock may be wrong, so a renewal that is seen counts too.
  await sleep(RENEWAL_WAIT_MS);
  const second = await read();
  return second?.renewTime === first.renewTime ? undefined : holderOf(second);
}
