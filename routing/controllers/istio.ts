import type { Controller } from "./controller.js";
import { isOlderThan } from "./images.js";

const SINCE: Readonly<Record<string, string>> = {
  Local: "1.17",
  PreferClose: "1.25",
  PreferSameZone: "1.27",
  PreferSameNode: "1.27",
};

export const istio: Controller = {
  id: "istio",
  gateway: { controllerName: "istio.io/gateway-controller", usualClass: "istio" },
  classSelector: {
    controllerName: "istio.io/ingress-controller",
    names: ["istio"],
    precedence: "annotation",
  },
  image: /(^|\/)istio(-release)?\/pilot$/,
  isDataPlane: ({ name, args }) => name === "istio-proxy" && args?.[1] === "router",
  httpPortName: "http2",
  prefixes: [],
  nativeRouting({ settings }, { isNodeLocal, distribution }) {
    const asked = isNodeLocal ? "Local" : (distribution ?? "");
    const since = SINCE[asked];
    if (since === undefined) return "Istio reads the Service's own fields, not hints.";
    return !isOlderThan(settings.version, since) || `Istio honours ${asked} only from ${since}.`;
  },
};
