// Finds the install, for every command. Any tenant can make a Deployment that looks like the server, so only what an
// administrator wrote says where it is: the webhook configuration, or else the ClusterRoleBinding. The chart gives both
// a fixed name, whatever the release and the namespace are called.
import type { ClusterView, Kind, ObjectOfKind, RegisteredWebhook } from "../../routing/cluster/view.js";
import type { Pause } from "../../routing/facts/policy.js";
import { argumentsOf } from "../../routing/objects/arguments.js";
import { HELM_RELEASE, INSTALL_NAME, POLICIES, splitList } from "../../routing/objects/keys.js";
import {
  annotationOf,
  identityOf,
  namespaceOf,
  type Requirements,
  type Workload,
} from "../../routing/objects/objects.js";
import { podSpecOf } from "../../routing/objects/workloads.js";
import type { PlanOptions } from "../../routing/plan/decide/routes.js";
import type { InstallFacts } from "../../routing/sidecars/injection/eligibility.js";
import { sidecarResourcesFrom, type SidecarResources } from "../../routing/sidecars/sizing/size.js";
import type { Distribution } from "../../routing/topology/locality.js";
import { sortedBy } from "../../util/collections.js";
import { isRecord, tryJson } from "../../util/json.js";
import type { ApiClient } from "../client/client.js";
import { ApiError, attempt, optional } from "../client/errors.js";
import { listWhole } from "../client/list.js";
import { pathOf, RESOURCES } from "../resources.js";
import { readLease, type Lease } from "./lease.js";
import { readPause } from "./pause.js";

export const SERVER_SELECTOR = "app.kubernetes.io/name=nearhop";

/** What the server's Deployment passes to `serve`. */
export interface ServerArguments {
  /** Where its Lease and its pause are. */
  serverNamespace: string;
  /** As written, so it may be no policy at all. */
  defaultPolicy?: string;
  adoptExisting: boolean;
  managesCertificates: boolean;
  excludedNamespaces: string[];
  sidecars: InstallFacts & { resources: SidecarResources };
  /** How the sidecars' image is pulled. */
  pull: { policy?: string; secrets: string[] };
  /** The server's own. */
  image?: string;
  /** The Helm release that it belongs to. */
  release?: string;
}

type ServerDeployment = ObjectOfKind["Deployment"] & {
  status?: { replicas?: number; readyReplicas?: number; updatedReplicas?: number };
};

/** Each part is undefined where it is absent, and an error where it could not be read. */
export interface Install {
  /** Of its Lease and its pause. */
  namespace: string;
  /** Set where the namespace is only the usual one, because the objects that would name it may not be read. */
  doubt?: ApiError;
  webhooks: RegisteredWebhook[] | ApiError | undefined;
  deployment: ServerDeployment | ApiError | undefined;
  server?: ServerArguments;
  lease: Lease | ApiError | undefined;
  pause: Required<Pause> | ApiError;
}

/** `named` is the namespace of --server-namespace. */
export async function findInstall(client: ApiClient, named?: string): Promise<Install> {
  const read = <K extends Kind>(kind: K): Promise<ObjectOfKind[K] | ApiError | undefined> =>
    attempt(client.find<ObjectOfKind[K]>(pathOf(RESOURCES[kind], undefined, INSTALL_NAME)));
  const configuration = await read("MutatingWebhookConfiguration");
  const served = named ?? namespaceServing(optional(configuration));
  const binding = served === undefined ? await read("ClusterRoleBinding") : undefined;
  const found = served ?? optional(binding)?.subjects?.[0]?.namespace;
  const selection = { namespace: found ?? INSTALL_NAME };
  const deployments = listWhole<ServerDeployment>(client, RESOURCES.Deployment, selection);
  const deployment = await attempt(deployments.then((all) => all.find(isNearhopServer)));
  const server = argumentsOfServer(optional(deployment));
  const namespace = named ?? server?.serverNamespace ?? selection.namespace;
  const [lease, pause] = await Promise.all([
    attempt(readLease(client, namespace)),
    attempt(readPause(client, namespace)),
  ]);
  const install = { namespace, deployment, server, lease, pause };
  if (!(configuration instanceof ApiError)) return { ...install, webhooks: configuration?.webhooks };
  const doubt = found === undefined && !server ? configuration : undefined;
  return { ...install, webhooks: configuration, doubt };
}

/** The server among these objects, such as a rendered chart's. `known` is the install's namespace, unless they name it. */
export function serverIn(view: ClusterView, known = INSTALL_NAME): ServerArguments | undefined {
  const namespace = namespaceServing(view.get("MutatingWebhookConfiguration", "", INSTALL_NAME)) ?? known;
  return argumentsOfServer(serversIn(view).find((each) => namespaceOf(each) === namespace));
}

/** The Deployments that claim to be the server. */
export function serversIn(view: ClusterView): Workload[] {
  return sortedBy([...view.list("Deployment")].filter(isNearhopServer), identityOf);
}

export function isNearhopServer(workload: Workload): boolean {
  return workload.spec?.template?.metadata?.labels?.["app.kubernetes.io/name"] === "nearhop";
}

function namespaceServing(
  configuration: ObjectOfKind["MutatingWebhookConfiguration"] | undefined,
): string | undefined {
  return configuration?.webhooks?.[0]?.clientConfig?.service?.namespace;
}

/** The options with which this server plans, as far as its arguments tell. */
export function planOptionsOf(
  server: ServerArguments | undefined,
  release: { minor?: number; distributions: readonly Distribution[] },
): PlanOptions & { injection: InstallFacts } {
  return {
    ...release,
    defaultPolicy: POLICIES.find((policy) => policy === server?.defaultPolicy) ?? "auto",
    excludedNamespaces: server?.excludedNamespaces,
    hasServer: server !== undefined,
    injection: { minor: release.minor, ...server?.sidecars },
  };
}

function argumentsOfServer(server: Workload | undefined): ServerArguments | undefined {
  if (!server) return undefined;
  const namespace = namespaceOf(server);
  const { containers = [] } = podSpecOf(server);
  const args = containers.flatMap((container) => argumentsOf(container, namespace));
  const valueOf = (flag: string): string | undefined => flagValues(args, flag).at(-1);
  const resourcesIn = (flag: string): Requirements | undefined => {
    const parsed = tryJson(valueOf(flag) ?? "");
    return isRecord(parsed) ? parsed : undefined;
  };
  const accountsIn = (flag: string): string[] => flagValues(args, flag).flatMap(splitList);
  const inject = accountsIn("--sidecar-inject");
  return {
    serverNamespace: valueOf("--server-namespace") ?? namespace,
    defaultPolicy: valueOf("--default-policy"),
    adoptExisting: args.includes("--adopt-existing"),
    managesCertificates: args.includes("--manage-certificates"),
    excludedNamespaces: flagValues(args, "--exclude-namespace"),
    sidecars: {
      serviceAccounts: [...new Set([...accountsIn("--sidecar-service-account"), ...inject])],
      inject,
      image: valueOf("--sidecar-image"),
      resources: sidecarResourcesFrom(
        resourcesIn("--sidecar-resources"),
        resourcesIn("--sidecar-proxy-resources"),
      ),
    },
    pull: { policy: valueOf("--sidecar-pull-policy"), secrets: flagValues(args, "--sidecar-pull-secret") },
    image: containers.find((container) => container.args?.includes("serve"))?.image,
    release: annotationOf(server, HELM_RELEASE),
  };
}

/** A flag may be repeated, and takes what follows its `=`, or every word up to the next flag. */
function flagValues(args: readonly string[], flag: string): string[] {
  let lastFlag = "";
  return args.flatMap((arg) => {
    if (!arg.startsWith("-")) return lastFlag === flag ? [arg] : [];
    lastFlag = arg;
    return arg.startsWith(`${flag}=`) ? [arg.slice(flag.length + 1)] : [];
  });
}
