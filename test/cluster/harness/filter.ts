import type { Cluster } from "./cluster.js";
import { writeKubeconfig } from "./control-plane.js";
import { manifest, parseKey, type Manifest } from "./kinds.js";
import type { Result } from "./process.js";
import { startTraefik, TRAEFIK_KEY, type TraefikOptions, type TraefikPod } from "./traefik.js";
import { eventually } from "./wait.js";

const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const READ = ["get", "list", "watch"];

/** What `startNearhop` needs to inject the pods of these accounts. */
export function injectionFlags(accounts = [TRAEFIK_KEY]): string[] {
  return ["--sidecar-image", "nearhop", ...accounts.flatMap((key) => ["--sidecar-service-account", key])];
}

/** The rights that a sidecar needs, for the account `namespace/name`. */
export function sidecarRights(account: string): Manifest[] {
  const { namespace, name } = parseKey(account);
  const role = `sidecar-${namespace}-${name}`;
  const binding = (kind: string) => ({
    roleRef: { apiGroup: "rbac.authorization.k8s.io", kind, name: role },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  });
  return [
    manifest("ClusterRole", role, {
      rules: [
        { apiGroups: [""], resources: ["namespaces", "nodes", "services"], verbs: READ },
        { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: READ },
        { apiGroups: ["networking.k8s.io"], resources: ["ingresses", "ingressclasses"], verbs: READ },
      ],
    }),
    manifest("ClusterRoleBinding", role, binding("ClusterRole")),
    manifest("Role", `nearhop/${role}`, {
      rules: [{ apiGroups: [""], resources: ["configmaps"], resourceNames: ["nearhop-paused"], verbs: READ }],
    }),
    manifest("RoleBinding", `nearhop/${role}`, binding("Role")),
  ];
}

/** Traefik with the `filter` sidecar. A server started with `injectionFlags` must be running. */
export async function startFilteredTraefik(
  cluster: Cluster,
  options: TraefikOptions = {},
): Promise<[TraefikPod, ...TraefikPod[]]> {
  await cluster.api.applyAll(sidecarRights(options.key ?? TRAEFIK_KEY));
  const labels = { "nearhop.dev/sidecar": "filter", ...options.labels };
  const pods = await startTraefik(cluster, { ...options, labels });
  for (const { key } of pods) {
    const { spec } = await cluster.api.get("Pod", key);
    if (!spec?.initContainers?.some(({ name }) => name === "nearhop"))
      throw new Error(`Pod ${key} was not injected.`);
  }
  return pods;
}

/** Kills a container, and returns once it runs again. It does not need the API server. */
export async function restartContainer({ kubelet }: Cluster, pod: string, container: string): Promise<void> {
  await kubelet.kill(pod, { container });
  await eventually(() => kubelet.exec(pod, ["true"], { container }));
}

/** Kills the process that holds a filter's cache. The container lives on, and starts another. */
export function crashFiltering(cluster: Cluster, pod: string): Promise<void> {
  return signalFiltering(cluster, pod, "KILL");
}

export async function signalFiltering(
  { kubelet }: Cluster,
  pod: string,
  signal: "KILL" | "STOP" | "CONT",
): Promise<void> {
  const pid = [...kubelet.logs(pod, "nearhop").matchAll(/"pid":(\d+)/g)].at(-1)?.[1];
  const { code, stderr } = await kubelet.exec(pod, ["sh", "-c", `kill -${signal} ${pid}`], {
    container: "nearhop",
  });
  if (code !== 0) throw new Error(`No filtering process of ${pod} got ${signal}: ${stderr}`);
}

export interface FilterConnection {
  /** The controller's token when the connection was made. */
  token: string;
  /** Runs kubectl against the sidecar, by default with `token`. */
  kubectl(args: string[], token?: string): Promise<Result>;
}

/** Reaches a pod's sidecar with the address, CA and token that its controller has. */
export async function connectThroughFilter(cluster: Cluster, pod: string): Promise<FilterConnection> {
  const read = async (...command: string[]) => (await cluster.kubelet.exec(pod, command)).stdout.trim();
  // Not every controller's image has printenv.
  const address = await read("sh", "-c", 'echo "$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT"');
  const ca = await read("cat", `${ACCOUNT_FOLDER}/ca.crt`);
  const own = await read("cat", `${ACCOUNT_FOLDER}/token`);
  return {
    token: own,
    kubectl(args, token = own) {
      const kubeconfig = writeKubeconfig(cluster.site.folder, {
        server: `https://${address}`,
        ca,
        token,
      });
      return cluster.runIn({ pod }, ["kubectl", "--kubeconfig", kubeconfig, ...args]);
    },
  };
}
