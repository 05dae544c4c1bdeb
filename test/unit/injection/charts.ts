// Pods in the shape of each controller's chart, as a webhook sees them: the account's volume is already mounted.
import type { FullContainer, FullPod, FullPodSpec } from "../../../admission/webhook/injection/pod.js";

export const ACCOUNT_FOLDER = "/var/run/secrets/kubernetes.io/serviceaccount";
const NAMESPACE_VARIABLE = {
  name: "POD_NAMESPACE",
  valueFrom: { fieldRef: { fieldPath: "metadata.namespace" } },
};
const ports = (named: Record<string, number>) =>
  Object.entries(named).map(([name, containerPort]) => ({ name, containerPort, protocol: "TCP" }));
const mount = (name: string) => ({ name, mountPath: ACCOUNT_FOLDER, readOnly: true });
const tokenVolume = (name: string) => ({
  name,
  projected: { sources: [{ serviceAccountToken: { path: "token" } }] },
});

function automounted(spec: FullPodSpec): FullPodSpec {
  const mounted = (container: FullContainer) => ({ ...container, volumeMounts: [mount("kube-api-access")] });
  return {
    ...spec,
    containers: spec.containers.map(mounted),
    initContainers: spec.initContainers?.map(mounted),
    volumes: [tokenVolume("kube-api-access")],
  };
}

const F5 = "nginx/nginx-ingress:5.5.4";
const HAPROXY_INGRESS = "quay.io/jcmoraisjr/haproxy-ingress:v0.16.1";
const CONTOUR = "ghcr.io/projectcontour/contour:v1.33.6";

const CHARTS = {
  "ingress-nginx": automounted({
    containers: [
      {
        name: "controller",
        image: "registry.k8s.io/ingress-nginx/controller:v1.15.1",
        args: ["/nginx-ingress-controller", "--ingress-class=nginx", "--configmap=$(POD_NAMESPACE)/config"],
        env: [NAMESPACE_VARIABLE],
        ports: ports({ http: 80, https: 443, webhook: 8443 }),
        readinessProbe: { httpGet: { port: 10254 } },
      },
    ],
  }),
  "f5-nginx": automounted({
    initContainers: [
      { name: "init-nginx-ingress", image: F5, command: ["cp", "-vdR", "/etc/nginx/.", "/mnt/etc"] },
    ],
    containers: [
      {
        name: "nginx-ingress",
        image: F5,
        args: ["-nginx-configmaps=$(POD_NAMESPACE)/config", "-ingress-class=edge"],
        env: [NAMESPACE_VARIABLE],
        ports: ports({ http: 80, https: 443, "readiness-port": 8081 }),
        readinessProbe: { httpGet: { port: "readiness-port" } },
      },
    ],
  }),
  "haproxy-ingress": {
    automountServiceAccountToken: false,
    initContainers: [{ name: "haproxy-ingress-init", image: HAPROXY_INGRESS, args: ["--init"] }],
    containers: [
      {
        name: "haproxy-ingress",
        image: HAPROXY_INGRESS,
        args: [
          "--configmap=ingress/config",
          "--ingress-class=haproxy",
          "--master-socket=/var/run/haproxy/master.sock",
        ],
        volumeMounts: [{ ...mount("own-token"), mountPath: `${ACCOUNT_FOLDER}/` }],
      },
      { name: "haproxy", image: "docker.io/haproxy:3.2", ports: ports({ http: 80, https: 443 }) },
    ],
    volumes: [tokenVolume("own-token")],
  },
  haproxytech: automounted({
    containers: [
      {
        name: "kubernetes-ingress-controller",
        image: "docker.io/haproxytech/kubernetes-ingress:3.2.11",
        args: ["--configmap=ingress/config", "--ingress.class=haproxy"],
        ports: [
          ...ports({ http: 8080, https: 8443 }),
          { name: "quic", containerPort: 8443, protocol: "UDP" },
        ],
      },
    ],
  }),
  traefik: automounted({
    securityContext: { runAsUser: 65532 },
    containers: [
      {
        name: "traefik",
        image: "docker.io/traefik:v3.7.9",
        args: ["--entryPoints.web.address=:8000/tcp", "--providers.kubernetesingress"],
        ports: ports({ metrics: 9100, traefik: 8080, web: 8000, websecure: 8443 }),
      },
    ],
  }),
  skipper: automounted({
    hostNetwork: true,
    containers: [
      {
        name: "skipper-ingress",
        image: "registry.opensource.zalan.do/teapot/skipper:v0.22.0",
        args: ["skipper", "-kubernetes", "-kubernetes-in-cluster", "-address=:9999"],
        ports: [{ name: "ingress-port", containerPort: 9999, hostPort: 9999 }],
      },
    ],
  }),
  contour: {
    automountServiceAccountToken: false,
    initContainers: [{ name: "envoy-initconfig", image: CONTOUR, command: ["contour"], args: ["bootstrap"] }],
    containers: [
      {
        name: "shutdown-manager",
        image: CONTOUR,
        command: ["/bin/contour"],
        args: ["envoy", "shutdown-manager"],
      },
      {
        name: "envoy",
        image: "docker.io/envoyproxy/envoy:v1.35.0",
        ports: [{ name: "http", containerPort: 8080, hostPort: 80 }, ...ports({ https: 8443 })],
      },
    ],
  },
  kong: {
    automountServiceAccountToken: false,
    containers: [
      {
        name: "ingress-controller",
        image: "kong/kubernetes-ingress-controller:3.5.13",
        env: [{ name: "CONTROLLER_INGRESS_CLASS", value: "edge" }],
        ports: ports({ cmetrics: 10255 }),
        volumeMounts: [mount("kong-token")],
      },
      {
        name: "proxy",
        image: "kong:3.9",
        env: [{ name: "KONG_PROXY_LISTEN", value: "0.0.0.0:8000, 0.0.0.0:8443 http2 ssl" }],
        ports: ports({ proxy: 8000, "proxy-tls": 8443, status: 8100 }),
      },
    ],
    volumes: [tokenVolume("kong-token")],
  },
} as Record<string, FullPodSpec>;

export type Change = (pod: FullPod, firstContainer: FullContainer) => unknown;

/** A pod of the Deployment ingress/edge, with the label unless `mode` is undefined. */
export function podFrom(chart: string, mode: string | undefined, change?: Change): FullPod {
  const pod = JSON.parse(
    JSON.stringify({
      apiVersion: "v1",
      kind: "Pod",
      metadata: {
        generateName: "edge-5d8f-",
        namespace: "ingress",
        labels: { app: "edge", "pod-template-hash": "5d8f", "nearhop.dev/sidecar": mode },
        annotations: { "nearhop.dev/front": "shop" },
        ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name: "edge-5d8f", controller: true }],
      },
      spec: { serviceAccountName: "edge", ...CHARTS[chart] },
    }),
  );
  change?.(pod, pod.spec.containers[0]);
  return pod;
}
