import * as v from "valibot";
import { namespaceOf, type ObjectFrom } from "../objects/objects.js";
import { anyMapping, boolean, fields, integer, name, string } from "../objects/schema.js";
import { featuresOf, type Backend, type RouteKind } from "./route-kind.js";

const UPSTREAM = fields(
  {
    service: name,
    port: integer,
    type: string,
    subselector: anyMapping,
    sessionCookie: fields({ enable: boolean }),
    backup: string,
    "use-cluster-ip": boolean,
    "lb-method": string,
    "max-conns": integer,
    "next-upstream-tries": integer,
    "max-fails": integer,
    "slow-start": string,
    healthCheck: fields({ enable: boolean }),
  },
  ["service"],
);

const SCHEMA = fields({
  spec: fields({ ingressClassName: name, host: string, upstreams: v.array(UPSTREAM) }),
});

/** F5 NGINX's own kinds. */
export type VirtualServer = ObjectFrom<"VirtualServer" | "VirtualServerRoute", typeof SCHEMA>;

export const isHashMethod = (method: string): boolean => /^\s*(ip_)?hash\b/.test(method);

function backendOf(upstream: v.InferOutput<typeof UPSTREAM>, home: string): Backend {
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
  apiVersion: "k8s.nginx.org/v1",
  plural: "virtualservers",
  namespaced: true,
  custom: true,
  schema: SCHEMA,
  backends: (server) =>
    (server.spec?.upstreams ?? []).map((upstream) => backendOf(upstream, namespaceOf(server))),
  hosts: ({ spec }) => [spec?.host ?? ""],
  clientRules: () => "a policy or a snippet",
};

export const virtualServerRoute = { ...virtualServer, plural: "virtualserverroutes" };
