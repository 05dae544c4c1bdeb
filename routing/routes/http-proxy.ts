import { namespaceOf, type KubeObject } from "../objects/objects.js";
import { featuresOf, type RouteKind } from "./route-kind.js";

export interface HttpProxyRoute {
  services?: { name: string; port?: number; protocol?: string }[];
  loadBalancerPolicy?: { strategy?: string };
}

/** Contour's own kind. */
export interface HTTPProxy extends KubeObject<"HTTPProxy"> {
  spec?: {
    ingressClassName?: string;
    virtualhost?: { fqdn?: string };
    routes?: HttpProxyRoute[];
    tcpproxy?: HttpProxyRoute;
  };
}

export const httpProxy: RouteKind<HTTPProxy> = {
  backends: (proxy) =>
    [...(proxy.spec?.routes ?? []), proxy.spec?.tcpproxy ?? {}].flatMap(
      ({ services = [], loadBalancerPolicy }) =>
        services.map(({ name, port = 0, protocol = "" }) => ({
          namespace: namespaceOf(proxy),
          service: name,
          port,
          isDefault: false,
          features: featuresOf(
            [
              ["Cookie", "RequestHash"].includes(loadBalancerPolicy?.strategy ?? ""),
              { code: "sticky-sessions", field: "loadBalancerPolicy" },
            ],
            [protocol.startsWith("h2"), { code: "long-lived-connections", field: `protocol: ${protocol}` }],
          ),
        })),
    ),
  // One without a virtual host is reached only through another that has one.
  hosts: ({ spec }) => (spec?.virtualhost ? [spec.virtualhost.fqdn ?? ""] : []),
};
