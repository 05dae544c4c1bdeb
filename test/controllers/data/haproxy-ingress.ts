import { EXTERNAL_NAME, HEADLESS, HTTP2_PORT, SERVICE_HAZARDS, type ControllerData } from "./controller.js";

const annotated = (name: string, value: string) => ({
  onIngress: { [`haproxy-ingress.github.io/${name}`]: value },
});
const sticky = annotated("affinity", "cookie");

export const haproxyIngress: ControllerData = {
  id: "haproxy-ingress",
  className: "haproxy",
  chart: {
    release: "haproxy-ingress",
    // By default the chart makes no IngressClass.
    values: ["controller.ingressClassResource.enabled=true"],
    pods: {
      labels: "controller.podLabels",
      annotations: "controller.podAnnotations",
      daemonSet: ["controller.kind=DaemonSet"],
      hostNetwork: { values: ["controller.hostNetwork=true"], port: 80 },
    },
  },
  busyMs: 2200,
  reloadLine: /haproxy successfully reloaded/gi,
  balancesAtRandom: true,
  sticky,
  switch: {
    on: "Ingress",
    key: "ingress.kubernetes.io/service-upstream",
    http2: annotated("backend-protocol", "h2"),
    checkRemedy: annotated("health-check-interval", ""),
    checksPods: true,
    sharesUpstreams: true,
    hazards: [
      ...SERVICE_HAZARDS,
      { ...HEADLESS, switched: "blocks reloads" },
      { ...EXTERNAL_NAME, held: "one pod", switched: "fails" },
      { code: "blue-green", ...annotated("blue-green-balance", "app=web=1"), switched: "fails" },
      { code: "pod-only-health-check", ...annotated("health-check-port", "8081"), switched: "fails" },
      { code: "sticky-sessions", ...sticky, trial: "cookie", held: "one pod", switched: "own zone" },
      { code: "tuned-balancing", ...annotated("maxconn-server", "1"), trial: "slow", switched: "fails" },
      {
        code: "tuned-balancing",
        ...annotated("health-check-uri", "/?sick=n1"),
        trial: "sick near pod",
        switched: "fails",
      },
      {
        code: "long-lived-connections",
        ...annotated("backend-protocol", "h2"),
        spec: HTTP2_PORT,
        trial: "one client",
        switched: "one pod",
      },
    ],
  },
  filterSetting: "--rate-limit-update=1",
};
