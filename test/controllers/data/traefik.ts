import {
  EXTERNAL_NAME,
  HEADLESS,
  HTTP2_PORT,
  SERVICE_HAZARDS,
  TARGET_PORT,
  type ControllerData,
} from "./controller.js";

const annotated = (name: string, value: string) => ({
  onService: { [`traefik.ingress.kubernetes.io/service.${name}`]: value },
});
const sticky = annotated("sticky.cookie", "true");

export const traefik: ControllerData = {
  id: "traefik",
  className: "traefik",
  busyMs: 2000,
  sticky,
  switch: {
    on: "Service",
    key: "traefik.ingress.kubernetes.io/service.nativelb",
    http2: annotated("serversscheme", "h2c"),
    checksPods: false,
    isStrict: true,
    hazardSettings: ["--providers.kubernetesingress.allowExternalNameServices"],
    hazards: [
      ...SERVICE_HAZARDS,
      { ...HEADLESS, switched: "fails" },
      { ...EXTERNAL_NAME, held: "one pod", switched: "one pod" },
      { ...TARGET_PORT, held: "fails", switched: "fails" },
      { code: "sticky-sessions", ...sticky, trial: "cookie", held: "one pod", switched: "own zone" },
      {
        code: "long-lived-connections",
        ...annotated("serversscheme", "h2c"),
        spec: HTTP2_PORT,
        switched: "one pod",
      },
    ],
  },
  filterSetting: "--providers.providersThrottleDuration=500ms",
};
