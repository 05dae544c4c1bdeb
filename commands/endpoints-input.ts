// The least that `endpoints` must read of a cluster.
import type { ApiClient } from "../kube/client/client.js";
import { hasStatus, ignoreNotFound } from "../kube/client/errors.js";
import { listAll } from "../kube/client/list.js";
import { pathOf, RESOURCES } from "../kube/resources.js";
import { annotationOf, TOPOLOGY_KEYS, type KubeObject } from "../routing/index.js";
import { readThrough, withClient } from "./connection.js";
import type { InputFlags } from "./flags.js";
import type { Input } from "./input.js";
import { warn, type Io } from "./io.js";
import { listWhole, SERVER_SELECTOR } from "./status/install.js";

/** A Namespace's topology keys apply only to routed Services, and only an install's sidecars keep a cap. With either, all is read. */
export function readEndpointsInput(flags: InputFlags, io: Io): Promise<Input> {
  const { namespace } = flags;
  return withClient(flags, async (client) => {
    const namespaces = await readNamespaces(client, namespace).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      warn(io, `Assuming that no Namespace has ${TOPOLOGY_KEYS}. ${(error as Error).message}`);
      return [];
    });
    const hasKeys = namespaces.some((each) => annotationOf(each, TOPOLOGY_KEYS) !== undefined);
    if (hasKeys || (await isInstalled(client))) return readThrough(client, flags, io);
    return readThrough(client, flags, io, { required: ["Service", "EndpointSlice", "Node"], namespace });
  });
}

async function isInstalled(client: ApiClient): Promise<boolean> {
  const servers = await listWhole(client, RESOURCES.Deployment, { labelSelector: SERVER_SELECTOR }).catch(
    (error: unknown) => {
      if (hasStatus(error, 403, 404)) return [];
      throw error;
    },
  );
  return servers.length > 0;
}

async function readNamespaces(client: ApiClient, only: string | undefined): Promise<KubeObject[]> {
  if (only !== undefined) {
    const path = pathOf(RESOURCES.Namespace, undefined, only);
    return [(await client.get<KubeObject>(path).catch(ignoreNotFound)) ?? []].flat();
  }
  const namespaces: KubeObject[] = [];
  await listAll(client, RESOURCES.Namespace, {}, (items) => void namespaces.push(...items));
  return namespaces;
}
