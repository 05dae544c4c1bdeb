import { manifest } from "../../cluster/harness/index.js";
import { oneInEachZone } from "../../cluster/harness/load-cap.js";
import { CONTROLLER_NAMESPACE, GATEWAY_KEY, type ControllerData } from "./controller.js";

const CLASS = "eg";
const COMPONENT = "app.kubernetes.io/component";

function objects(replicas?: number) {
  const pod = replicas
    ? { topologySpreadConstraints: oneInEachZone({ [COMPONENT]: "proxy" }) }
    : { nodeSelector: { "kubernetes.io/hostname": "n1" } };
  // Requests enter at n1, which may have none of several pods.
  const envoyService = replicas ? { externalTrafficPolicy: "Cluster" } : undefined;
  const kubernetes = { envoyDeployment: { replicas: replicas ?? 1, pod }, envoyService };
  const parametersRef = {
    group: "gateway.envoyproxy.io",
    kind: "EnvoyProxy",
    namespace: CONTROLLER_NAMESPACE,
    name: CLASS,
  };
  const listener = {
    name: "http",
    protocol: "HTTP",
    port: 80,
    allowedRoutes: { namespaces: { from: "All" } },
  };
  return [
    manifest("EnvoyProxy", `${CONTROLLER_NAMESPACE}/${CLASS}`, {
      spec: { provider: { type: "Kubernetes", kubernetes } },
    }),
    manifest("GatewayClass", CLASS, {
      spec: { controllerName: "gateway.envoyproxy.io/gatewayclass-controller", parametersRef },
    }),
    manifest("Gateway", GATEWAY_KEY, { spec: { gatewayClassName: CLASS, listeners: [listener] } }),
  ];
}

export const envoyGateway: ControllerData = {
  id: "envoy-gateway",
  className: CLASS,
  chart: { release: "eg", objects },
  dataPlane: `${COMPONENT}=proxy`,
  everyRoute: { kind: "HTTPRoute" },
  busyMs: 500,
  balancesAtRandom: true,
};
