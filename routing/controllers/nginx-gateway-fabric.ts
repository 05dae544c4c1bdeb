import type { Controller } from "./controller.js";

export const nginxGatewayFabric: Controller = {
  id: "nginx-gateway-fabric",
  gateway: { controllerName: "gateway.nginx.org/nginx-gateway-controller", usualClass: "nginx" },
  classSelector: {
    controllerName: "gateway.nginx.org/nginx-gateway-controller",
    names: [],
    precedence: "field-only",
  },
  prefixes: [],
  ownSetting: "spec.useClusterIP on an UpstreamSettingsPolicy or its NginxProxy (after 2.6.7)",
};
