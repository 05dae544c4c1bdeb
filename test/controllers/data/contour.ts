import type { ControllerData } from "./controller.js";

export const contour: ControllerData = {
  id: "contour",
  className: "contour",
  chart: {
    release: "contour",
    account: "contour-envoy",
    pods: {
      root: "envoy",
      labels: "envoy.podLabels",
      annotations: "envoy.podAnnotations",
      drain: [
        "envoy.shutdownManager.lifecycleHooks.preStop.exec.command={contour,envoy,shutdown,--drain-delay=5s}",
      ],
      deployment: ["envoy.kind=deployment"],
      daemonSet: [],
    },
  },
  dataPlane: "app.kubernetes.io/component=envoy",
  everyRoute: { hasTls: true },
  busyMs: 500,
  sticky: {
    kind: "HTTPProxy",
    rule: { loadBalancerPolicy: { strategy: "Cookie" } },
    // Envoy hashes the cookie, so any change of pods can move a client. The near pod, which comes and goes, is left out.
    spec: { selector: { app: "web", place: "far" } },
  },
  // The load generator opens WebSockets only in plain text.
  webSockets: { hasTls: false, onIngress: { "projectcontour.io/websocket-routes": "/" } },
};
