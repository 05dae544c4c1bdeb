// A command's input, from a cluster.
import { ApiClient } from "../kube/client/client.js";
import { loadCredentials } from "../kube/client/credentials.js";
import { hasStatus } from "../kube/client/errors.js";
import { inferDistributions, readMinorVersion } from "../kube/capabilities.js";
import { PLAN_KINDS } from "../kube/kinds.js";
import { findServerNamespaces, readInstallTime, readPause } from "../kube/pause.js";
import { readRefusedSettings } from "../kube/refused-settings.js";
import { takeSnapshot, type SnapshotOptions } from "../kube/snapshot.js";
import { findUnreadRoutes } from "../kube/unread-routes.js";
import type { Kind } from "../routing/index.js";
import { readSettings, type Input } from "./input.js";
import { warn, type Io } from "./io.js";
import type { ClusterFlags, PlanFlags } from "./flags.js";

type ReadFlags = PlanFlags & Pick<SnapshotOptions, "declared">;

const TENANT_KINDS: readonly Kind[] = ["Ingress", "Service", "EndpointSlice"];

function kindsToRead(alsoRequired: readonly Kind[] = []): SnapshotOptions {
  const others: Kind[] = [...PLAN_KINDS.policies, ...PLAN_KINDS.places, ...PLAN_KINDS.controllers];
  return {
    required: [...PLAN_KINDS.routes, ...alsoRequired],
    optional: others.filter((kind) => !alsoRequired.includes(kind)),
  };
}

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

/** The install, and the routes that an audit of it cannot judge. */
export async function readForAudit(client: ApiClient, flags: ReadFlags, io: Io): Promise<Input> {
  const input = await readInstall(client, flags, io);
  const { unread, warnings } = await findUnreadRoutes(client, flags.namespace);
  for (const warning of warnings) warn(io, warning);
  return { ...input, unread };
}

/** All that the server plans from: the objects, its arguments, its Lease and its pause. */
export async function readInstall(
  client: ApiClient,
  flags: ReadFlags,
  io: Io,
  alsoRequired?: readonly Kind[],
): Promise<Input> {
  const input = await readThrough(client, flags, io, kindsToRead(alsoRequired));
  const { server, settings } = input;
  const assume = (assumption: string) => (error: unknown) => {
    if (!hasStatus(error, 403)) throw error;
    warn(io, `Assuming that ${assumption}. ${(error as Error).message}`);
    return undefined;
  };
  for (const namespace of await findServerNamespaces(client, server?.serverNamespace)) {
    if (!settings.adoptExisting)
      settings.installedAt ??= await readInstallTime(client, namespace).catch(
        assume("every route is adopted"),
      );
    const pause = await readPause(client, namespace).catch(assume("nearhop is not paused"));
    settings.isPaused ||= pause?.isPaused;
    settings.pausedNamespaces = [...(settings.pausedNamespaces ?? []), ...(pause?.pausedNamespaces ?? [])];
    const refused = await readRefusedSettings(client, namespace).catch((error: unknown) => {
      // Without --adopt-existing the Lease was read above, and a refusal of it has had its warning.
      if (settings.adoptExisting || !hasStatus(error, 403))
        assume("the server may read its controllers' settings")(error);
      return [];
    });
    settings.refusedSettings = [...(settings.refusedSettings ?? []), ...refused];
  }
  return input;
}

/** The objects, and the server's arguments among them. A route can depend on any namespace, so -n narrows nothing here. */
export async function readThrough(
  client: ApiClient,
  flags: ReadFlags,
  io: Io,
  kinds = kindsToRead(),
): Promise<Input> {
  const minor = flags.kubeVersion ?? (await readMinorVersion(client));
  const showProgress = (text: string): void => {
    if (io.stderr.isTTY) io.stderr.write(`\r\x1b[K${text}`);
  };
  const { cache, refusals, unread } = await takeSnapshot(client, {
    ...kinds,
    declared: flags.declared,
    fallbackNamespace: flags.namespace,
    onProgress: (count) => showProgress(`Reading the cluster: ${count} objects`),
  }).finally(() => showProgress(""));
  const { server, settings } = readSettings(
    cache,
    { minor, distributions: inferDistributions(minor, cache) },
    flags,
    io,
  );
  if (!server && refusals.some(({ kind }) => kind === "Deployment"))
    warn(
      io,
      `Assuming the default policy ${settings.defaultPolicy} and no excluded namespace, since the server's Deployment cannot be read.`,
    );
  for (const message of unread) warn(io, message);
  // Where only other tenants' routes are hidden, the result may be incomplete, but the command has not failed.
  const isTenant = refusals.every(({ kind, isPartial }) => isPartial && TENANT_KINDS.includes(kind));
  if (isTenant) for (const { message } of refusals) warn(io, message);
  const problems = isTenant
    ? []
    : refusals.map(({ message }) => ({ file: client.server.origin, line: 0, message }));
  const cluster = { server: client.server.origin, context: client.context?.name };
  return { cache, minor, server, settings, cluster, problems, isPartial: refusals.length > 0 };
}
