import { EXTERNAL_NAME, HEADLESS, SERVICE_HAZARDS, TARGET_PORT, type ControllerData } from "./controller.js";

const annotated = (name: string, value: string) => ({ onIngress: { [`nginx.org/${name}`]: value } });
const sticky = annotated("sticky-cookie-services", "serviceName=$SERVICE route path=/");

export const f5Nginx: ControllerData = {
  id: "f5-nginx",
  className: "nginx",
  chart: {
    release: "nginx-ingress",
    values: ["controller.telemetryReporting.enable=false"],
    // The schema refers to files on the internet.
    helmFlags: ["--skip-schema-validation"],
    pods: {
      labels: "controller.pod.extraLabels",
      annotations: "controller.pod.annotations",
      daemonSet: ["controller.kind=daemonset"],
    },
  },
  busyMs: 500,
  reloadLine: /: reconfiguring/g,
  balancesAtRandom: true,
  sticky,
  webSockets: annotated("websocket-services", "$SERVICE"),
  counterSettings: ["controller.enableLatencyMetrics=true"],
  switch: {
    on: "Ingress",
    key: "nginx.org/use-cluster-ip",
    http2: {
      ...annotated("grpc-services", "$SERVICE"),
      hasTls: true,
      // Helm would make a boolean of "true".
      settings: ["controller.config.entries.http2=t"],
    },
    checksPods: true,
    isStrict: true,
    hazards: [
      ...SERVICE_HAZARDS,
      { ...HEADLESS, switched: "blocks reloads" },
      { ...EXTERNAL_NAME, held: "fails", switched: "blocks reloads" },
      { ...TARGET_PORT, held: "fails", switched: "fails" },
      { code: "sticky-sessions", ...sticky, trial: "cookie", held: "one pod", switched: "own zone" },
      { code: "tuned-balancing", ...annotated("max-conns", "1"), trial: "slow", switched: "fails" },
      {
        code: "tuned-balancing",
        ...annotated("proxy-next-upstream", "http_503"),
        trial: "sick near pod",
        switched: "fails",
      },
    ],
  },
};
