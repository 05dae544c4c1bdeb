// The cluster of the proxy's demo: a backend on each of four nodes, told apart by their ports on loopback.
import {
  HOSTNAME_LABEL,
  SERVICE_NAME_LABEL,
  TOPOLOGY_KEYS,
  ZONE_LABEL,
  type EndpointSlice,
  type KnownObject,
} from "../../routing/index.js";
import { LOOPBACK } from "./stand-in-api.js";

const REGION_LABEL = "topology.kubernetes.io/region";

export const HOST = "shop.example.com";
/** kube-proxy cannot enforce these, so the sidecar dials endpoints and needs no ClusterIP. */
export const KEYS = [HOSTNAME_LABEL, ZONE_LABEL, REGION_LABEL];
export const NODES = [
  { name: "n1", zone: "a", region: "r1" },
  { name: "n2", zone: "a", region: "r1" },
  { name: "n3", zone: "b", region: "r1" },
  { name: "n4", zone: "c", region: "r2" },
];

const WEB = { name: "web", namespace: "shop" };
const backend = { service: { name: WEB.name, port: { number: 80 } } };

export const OBJECTS: KnownObject[] = [
  ...NODES.map(({ name, zone, region }): KnownObject => ({
    kind: "Node",
    metadata: { name, labels: { [HOSTNAME_LABEL]: name, [ZONE_LABEL]: zone, [REGION_LABEL]: region } },
  })),
  { kind: "IngressClass", metadata: { name: "edge" }, spec: { controller: "example.com/round-robin" } },
  {
    kind: "Ingress",
    metadata: WEB,
    spec: {
      ingressClassName: "edge",
      rules: [{ host: HOST, http: { paths: [{ path: "/", pathType: "Prefix", backend }] } }],
    },
  },
  {
    kind: "Service",
    metadata: { ...WEB, annotations: { [TOPOLOGY_KEYS]: KEYS.join() } },
    spec: { ports: [{ name: "http", port: 80 }] },
  },
];

export function sliceOf(nodeName: string, port: number, ready = true): EndpointSlice {
  return {
    kind: "EndpointSlice",
    metadata: { ...WEB, name: `web-${nodeName}`, labels: { [SERVICE_NAME_LABEL]: WEB.name } },
    addressType: "IPv4",
    ports: [{ name: "http", port }],
    endpoints: [{ addresses: [LOOPBACK], nodeName, conditions: { ready } }],
  };
}
