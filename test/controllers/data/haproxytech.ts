import type { ControllerData } from "./controller.js";

export const haproxytech: ControllerData = {
  id: "haproxytech",
  className: "haproxy",
  chart: {
    release: "haproxy-kubernetes-ingress",
    pods: {
      labels: "controller.podLabels",
      annotations: "controller.podAnnotations",
      daemonSet: ["controller.kind=DaemonSet"],
      hostNetwork: { values: ["controller.daemonset.useHostNetwork=true"], port: 8080 },
    },
  },
  busyMs: 500,
  sticky: { onIngress: { "haproxy.org/cookie-persistence": "route" } },
  isProxied: true,
};
