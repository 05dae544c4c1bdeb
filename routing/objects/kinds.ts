import type { Gateway, GatewayClass, GatewayRoute, ReferenceGrant } from "../routes/gateway.js";
import type { HTTPProxy } from "../routes/http-proxy.js";
import type { IngressRoute } from "../routes/ingress-route.js";
import type { VirtualServer } from "../routes/virtual-server.js";
import type {
  ConfigMap,
  EndpointSlice,
  Ingress,
  IngressClass,
  IngressClassParameters,
  KubeObject,
  NetworkPolicy,
  Node,
  Pod,
  Service,
  Workload,
} from "./objects.js";

export interface ObjectOfKind {
  ConfigMap: ConfigMap;
  DaemonSet: Workload<"DaemonSet">;
  Deployment: Workload<"Deployment">;
  EndpointSlice: EndpointSlice;
  Gateway: Gateway;
  GatewayClass: GatewayClass;
  GRPCRoute: GatewayRoute<"GRPCRoute">;
  HTTPProxy: HTTPProxy;
  HTTPRoute: GatewayRoute<"HTTPRoute">;
  Ingress: Ingress;
  IngressClass: IngressClass;
  IngressClassParameters: IngressClassParameters;
  IngressRoute: IngressRoute;
  Namespace: KubeObject<"Namespace">;
  NetworkPolicy: NetworkPolicy;
  Node: Node;
  Pod: Pod;
  ReferenceGrant: ReferenceGrant;
  Service: Service;
  StatefulSet: Workload<"StatefulSet">;
  VirtualServer: VirtualServer<"VirtualServer">;
  VirtualServerRoute: VirtualServer<"VirtualServerRoute">;
}

export type Kind = keyof ObjectOfKind;
export type KnownObject = ObjectOfKind[Kind];
