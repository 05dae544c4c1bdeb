import { namespaceOf, type KubeObject } from "../objects/objects.js";
import { featuresOf, type Backend, type RouteKind } from "./route-kind.js";

export interface VirtualServerUpstream {
  service: string;
  port?: number;
  type?: string;
  subselector?: object;
  sessionCookie?: { enable?: boolean };
  backup?: string;
  "use-cluster-ip"?: boolean;
  "lb-method"?: string;
  "max-conns"?: number;
  "next-upstream-tries"?: number;
  "max-fails"?: number;
  "slow-start"?: string;
  healthCheck?: { enable?: boolean };
}

/** F5 NGINX's own kinds. */
export interface VirtualServer<
  K extends "VirtualServer" | "VirtualServerRoute" = "VirtualServer" | "VirtualServerRoute",
> extends KubeObject<K> {
  spec?: { ingressClassName?: string; host?: string; upstreams?: VirtualServerUpstream[] };
}

export const isHashMethod = (method: string): boolean => /^\s*(ip_)?hash\b/.test(method);

function backendOf(upstream: VirtualServerUpstream, home: string): Backend {
  const [service = "", namespace = home] = upstream.service.split("/").reverse();
  const isSwitched = upstream["use-cluster-ip"];
  const method = upstream["lb-method"] ?? "";
  return {
    namespace,
    service,
    port: upstream.port ?? 0,
    isDefault: false,
    isSwitched,
    features: featuresOf(
      [
        upstream.subselector,
        { code: "blue-green", field: "subselector", effect: isSwitched ? "fails" : undefined },
      ],
      [upstream.sessionCookie?.enable, { code: "sticky-sessions", field: "sessionCookie" }],
      [method, { code: isHashMethod(method) ? "sticky-sessions" : "tuned-balancing", field: "lb-method" }],
      [upstream["max-conns"], { code: "tuned-balancing", field: "max-conns", isPerPodLimit: true }],
      [upstream["next-upstream-tries"], { code: "tuned-balancing", field: "next-upstream-tries" }],
      [upstream["max-fails"], { code: "tuned-balancing", field: "max-fails" }],
      [upstream["slow-start"], { code: "tuned-balancing", field: "slow-start" }],
      [upstream.healthCheck?.enable, { code: "tuned-balancing", field: "healthCheck" }],
      [upstream.backup, { code: "fallback-backend", field: "backup" }],
      [upstream.type === "grpc", { code: "long-lived-connections", field: "type: grpc" }],
    ),
  };
}

export const virtualServer: RouteKind<VirtualServer> = {
  backends: (server) =>
    (server.spec?.upstreams ?? []).map((upstream) => backendOf(upstream, namespaceOf(server))),
  hosts: ({ spec }) => [spec?.host ?? ""],
};
