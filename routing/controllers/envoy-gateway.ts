import { isZoneDistribution } from "../topology/topology-keys.js";
import type { Controller } from "./controller.js";

export const envoyGateway: Controller = {
  id: "envoy-gateway",
  gateway: { controllerName: "gateway.envoyproxy.io/gatewayclass-controller", usualClass: "eg" },
  classSelector: {
    controllerName: "gateway.envoyproxy.io/gatewayclass-controller",
    names: [],
    precedence: "field-only",
  },
  prefixes: [],
  nativeRouting(_route, { isAuto, isNodeLocal, distribution }) {
    if (isNodeLocal) return false;
    if (distribution === "PreferSameNode") return "Envoy Gateway treats PreferSameNode as same zone.";
    return isAuto || isZoneDistribution(distribution);
  },
  ownSetting: "spec.routingType: Service on its EnvoyProxy or a BackendTrafficPolicy",
};
