import { ApiClient } from "../kube/client/client.js";
import { loadCredentials } from "../kube/client/credentials.js";
import { inferDistributions, readMinorVersion } from "../kube/capabilities.js";
import { takeSnapshot } from "../kube/snapshot.js";
import type { Input, Needs } from "./input.js";
import type { Io } from "./io.js";
import type { ClusterFlags, InputFlags } from "./flags.js";

export async function withClient<T>(
  { kubeconfig, context }: ClusterFlags,
  use: (client: ApiClient) => Promise<T>,
): Promise<T> {
  const client = new ApiClient(await loadCredentials({ kubeconfig, context }));
  try {
    return await use(client);
  } finally {
    client.close();
  }
}

export function readCluster(flags: InputFlags, io: Io, needs: Needs): Promise<Input> {
  return withClient(flags, (client) => readThrough(client, flags, io, needs));
}

export async function readThrough(
  client: ApiClient,
  flags: InputFlags,
  io: Io,
  needs: Needs,
): Promise<Input> {
  const minor = await readMinorVersion(client);
  const showProgress = (text: string): void => {
    if (io.stderr.isTTY) io.stderr.write(`\r\x1b[K${text}`);
  };
  try {
    const { cache, refusals } = await takeSnapshot(client, {
      ...needs,
      namespace: flags.namespace,
      onProgress: (count) => showProgress(`Reading the cluster: ${count} objects`),
    });
    return {
      cache,
      distributions: inferDistributions(flags.kubeVersion ?? minor, cache),
      minor: flags.kubeVersion ?? minor,
      problems: refusals.map(({ message }) => ({ file: client.server.origin, line: 0, message })),
    };
  } finally {
    showProgress("");
  }
}
