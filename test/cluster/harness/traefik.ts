import type { Cluster } from "./cluster.js";
import { service } from "./fixtures.js";
import { manifest, parseKey, type Manifest } from "./kinds.js";
import { readyPods, workload, type RunningPod, type WorkloadOptions } from "./workloads.js";

export interface TraefikOptions extends WorkloadOptions {
  /** Names the workload, its Service and its service account. Default `ingress/traefik`. */
  key?: string;
  /** Default `Deployment`. */
  kind?: "Deployment" | "DaemonSet";
  /** The IngressClasses to serve. Default both. */
  classes?: ("traefik" | "nginx")[];
  /** Added to Traefik's arguments. */
  args?: string[];
  /** Leaves Traefik to hold each change back for up to 2 s, as it does by default. Otherwise that is 100 ms. */
  isThrottled?: boolean;
}

export interface TraefikPod extends RunningPod {
  url: string;
  tlsUrl: string;
}

export const TRAEFIK_KEY = "ingress/traefik";
/** As its chart has them. */
export const TRAEFIK_METRICS = [
  "--entryPoints.metrics.address=:9100/tcp",
  "--metrics.prometheus=true",
  "--metrics.prometheus.entrypoint=metrics",
];
const PORTS = { web: 8000, websecure: 8443, traefik: 9000 };
const CLASSES = {
  traefik: { controller: "traefik.io/ingress-controller", flag: "--providers.kubernetesingress" },
  nginx: { controller: "k8s.io/ingress-nginx", flag: "--providers.kubernetesingressnginx" },
};
const READ = ["get", "list", "watch"];
const RULES = [
  {
    apiGroups: [""],
    resources: ["configmaps", "namespaces", "nodes", "pods", "secrets", "services"],
    verbs: READ,
  },
  { apiGroups: ["discovery.k8s.io"], resources: ["endpointslices"], verbs: READ },
  { apiGroups: ["networking.k8s.io"], resources: ["ingresses", "ingressclasses"], verbs: READ },
  { apiGroups: ["networking.k8s.io"], resources: ["ingresses/status"], verbs: ["update"] },
];

/** Traefik with its account, rights, Service and IngressClasses. */
export function traefik(options: TraefikOptions = {}): Manifest[] {
  const { key = TRAEFIK_KEY, kind = "Deployment", classes = ["traefik", "nginx"], args = [] } = options;
  const { namespace, name } = parseKey(key);
  const role = `${namespace}-${name}`;
  const container = {
    name: "traefik",
    image: "docker.io/traefik:v3.7",
    args: [
      "--global.checknewversion=false",
      "--global.sendanonymoususage=false",
      ...Object.entries(PORTS).map(([entry, port]) => `--entrypoints.${entry}.address=:${port}`),
      "--ping",
      ...(options.isThrottled ? [] : ["--providers.providersthrottleduration=100ms"]),
      ...classes.map((id) => CLASSES[id].flag),
      ...args,
    ],
    ports: Object.entries(PORTS).map(([entry, containerPort]) => ({ name: entry, containerPort })),
    readinessProbe: { httpGet: { path: "/ping", port: PORTS.traefik }, periodSeconds: 2, timeoutSeconds: 2 },
  };
  const ports = [
    { name: "web", port: 80, targetPort: "web" },
    { name: "websecure", port: 443, targetPort: "websecure" },
  ];
  return [
    manifest("ServiceAccount", key),
    manifest("ClusterRole", role, { rules: RULES }),
    manifest("ClusterRoleBinding", role, {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: role },
      subjects: [{ kind: "ServiceAccount", namespace, name }],
    }),
    ...classes.map((id) => manifest("IngressClass", id, { spec: { controller: CLASSES[id].controller } })),
    service(key, { app: options.app, ports }),
    workload(kind, key, container, { ...options, spec: { serviceAccountName: name, ...options.spec } }),
  ];
}

/** Installs Traefik and returns its ready pods. Off the host network, its namespace enforces `restricted`. */
export async function startTraefik(
  cluster: Cluster,
  options: TraefikOptions = {},
): Promise<[TraefikPod, ...TraefikPod[]]> {
  const { namespace = "default", name } = parseKey(options.key ?? TRAEFIK_KEY);
  await cluster.createNamespace(namespace, { restricted: !options.spec?.hostNetwork });
  await cluster.api.applyAll(traefik(options));
  const daemons = options.node ? 1 : cluster.network.nodes.length;
  const count = options.kind === "DaemonSet" ? daemons : options.replicas;
  const [first, ...rest] = await readyPods(cluster, `${namespace}/${options.app ?? name}`, count);
  return [withUrls(first), ...rest.map(withUrls)];
}

function withUrls(pod: RunningPod): TraefikPod {
  return {
    ...pod,
    url: `http://${pod.address}:${PORTS.web}`,
    tlsUrl: `https://${pod.address}:${PORTS.websecure}`,
  };
}
