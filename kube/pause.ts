import { PAUSE_CONFIG_MAP, type KubeObject } from "../routing/index.js";
import type { ApiClient } from "./client/client.js";
import { hasStatus, ignoreNotFound } from "./client/errors.js";
import { listAll } from "./client/list.js";
import { LEASE_NAME, LEASES } from "./leader-election.js";
import { pathOf, RESOURCES, type Resource } from "./resources.js";

export const DEFAULT_SERVER_NAMESPACE = "nearhop";

async function namespacesHolding(client: ApiClient, resource: Resource, name: string): Promise<string[]> {
  const found: KubeObject[] = [];
  try {
    await listAll(client, resource, { fieldSelector: `metadata.name=${name}` }, (items) =>
      found.push(...items),
    );
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
  }
  return [...new Set(found.flatMap(({ metadata }) => metadata.namespace ?? []))];
}

/** The one that is `named`, or else where a server runs or ran, by the Lease or the pause that it left. */
export async function findServerNamespaces(client: ApiClient, named?: string): Promise<string[]> {
  if (named) return [named];
  const found = [
    ...(await namespacesHolding(client, LEASES, LEASE_NAME)),
    ...(await namespacesHolding(client, RESOURCES.ConfigMap, PAUSE_CONFIG_MAP)),
  ];
  return found.length > 0 ? [...new Set(found)].sort() : [DEFAULT_SERVER_NAMESPACE];
}

function find(client: ApiClient, path: string): Promise<KubeObject | undefined> {
  return client.get<KubeObject>(path).catch(ignoreNotFound);
}

export async function readInstallTime(client: ApiClient, namespace: string): Promise<string | undefined> {
  return (await find(client, pathOf(LEASES, namespace, LEASE_NAME)))?.metadata.creationTimestamp ?? undefined;
}

export async function isPausedIn(client: ApiClient, namespace: string): Promise<boolean> {
  return (await find(client, pathOf(RESOURCES.ConfigMap, namespace, PAUSE_CONFIG_MAP))) !== undefined;
}

/** Returns false if the namespace is gone or going, and so holds no server to pause. */
export async function pause(client: ApiClient, namespace: string): Promise<boolean> {
  const configMap = {
    metadata: { name: PAUSE_CONFIG_MAP },
    data: { note: "nearhop changes nothing while this ConfigMap exists. `nearhop resume` deletes it." },
  };
  try {
    await client.create(pathOf(RESOURCES.ConfigMap, namespace), configMap);
  } catch (error) {
    const isTerminating = hasStatus(error, 403) && (error as Error).message.includes("being terminated");
    if (hasStatus(error, 404) || isTerminating) return false;
    if (!hasStatus(error, 409)) throw error;
  }
  return true;
}

/** Returns false if it was not paused. */
export async function resume(client: ApiClient, namespace: string): Promise<boolean> {
  try {
    await client.delete(pathOf(RESOURCES.ConfigMap, namespace, PAUSE_CONFIG_MAP));
    return true;
  } catch (error) {
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}
