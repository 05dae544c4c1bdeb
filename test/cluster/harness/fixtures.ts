import type { V1HTTPIngressPath, V1IngressSpec, V1ServiceSpec } from "@kubernetes/client-node";
import { manifest, parseKey, type Manifest } from "./kinds.js";
import { workload, type RunningPod, type WorkloadKind, type WorkloadOptions } from "./workloads.js";

const fromField = (name: string, fieldPath: string) => ({ name, valueFrom: { fieldRef: { fieldPath } } });

/** Pods that say who answered, on the port `http` (8080). */
export function backend(kind: WorkloadKind, key: string, options?: WorkloadOptions): Manifest {
  const container = {
    name: "backend",
    image: "backend",
    ports: [{ name: "http", containerPort: 8080 }],
    env: [fromField("POD_NAME", "metadata.name"), fromField("NODE_NAME", "spec.nodeName")],
    readinessProbe: {
      httpGet: { path: "/-/ready", port: "http" },
      periodSeconds: 1,
      timeoutSeconds: 2,
      failureThreshold: 1,
    },
    // Keeps answering while kube-proxy and the controllers learn that it is going.
    lifecycle: { preStop: { sleep: { seconds: 2 } } },
  };
  return workload(kind, key, container, options);
}

export interface ServiceOptions extends V1ServiceSpec {
  /** The `app` label to select. Default: the Service's name. */
  app?: string;
  annotations?: Record<string, string>;
}

/** Port 80 to the pods' port `http`. Other options go into the spec. */
export function service(
  key: string,
  { app, annotations, ...spec }: ServiceOptions = {},
): Manifest<"Service"> {
  return manifest("Service", key, {
    metadata: { annotations },
    spec: {
      selector: { app: app ?? parseKey(key).name },
      ports: [{ name: "http", port: 80, targetPort: "http" }],
      ...spec,
    },
  });
}

export interface IngressOptions extends V1IngressSpec {
  /** Default: `<name>.test`. */
  host?: string;
  /** Default: the Ingress's name. */
  service?: string;
  /** Default 80. */
  port?: number;
  /** Default `/`. */
  path?: string;
  /** Default `Prefix`. */
  pathType?: V1HTTPIngressPath["pathType"];
  annotations?: Record<string, string>;
}

/** One rule to a Service. Other options, such as `ingressClassName` and `tls`, go into the spec. */
export function ingress(key: string, options: IngressOptions = {}): Manifest<"Ingress"> {
  const { name } = parseKey(key);
  const {
    host = `${name}.test`,
    service = name,
    port = 80,
    path = "/",
    pathType = "Prefix",
    annotations,
    ...spec
  } = options;
  const paths = [{ path, pathType, backend: { service: { name: service, port: { number: port } } } }];
  return manifest("Ingress", key, {
    metadata: { annotations },
    spec: { rules: [{ host, http: { paths } }], ...spec },
  });
}

export function tlsSecret(key: string, pair: { cert: string; key: string }): Manifest<"Secret"> {
  return manifest("Secret", key, {
    type: "kubernetes.io/tls",
    stringData: { "tls.crt": pair.cert, "tls.key": pair.key },
  });
}

/** A slice of one backend pod, for a Service without a selector. No controller changes it. */
export function podSlice(serviceKey: string, { name, node, address }: RunningPod): Manifest<"EndpointSlice"> {
  return manifest("EndpointSlice", `${serviceKey}-${name}`, {
    metadata: { labels: { "kubernetes.io/service-name": parseKey(serviceKey).name } },
    addressType: "IPv4",
    ports: [{ name: "http", port: 8080 }],
    endpoints: [{ addresses: [address], nodeName: node, conditions: { ready: true, serving: true } }],
  });
}
