import { isHttp2, type HazardRule } from "../annotations.js";

export const NGINX_PREFIX = "nginx.ingress.kubernetes.io/";

export const NGINX_HAZARDS: readonly HazardRule[] = [
  { code: "sticky-sessions", names: ["affinity", "upstream-hash-by"] },
  { code: "fallback-backend", names: ["default-backend"] },
  { code: "long-lived-connections", names: ["backend-protocol"], when: isHttp2 },
  { code: "tuned-balancing", names: ["load-balance"], when: (value) => value !== "round_robin" },
  { code: "tuned-balancing", names: ["proxy-next-upstream"], when: (value) => value !== "off" },
  { code: "tuned-balancing", names: ["proxy-next-upstream-tries", "proxy-next-upstream-timeout"] },
];

export const NGINX_SNIPPETS = { keys: /snippets?$/, sourceRule: /\b(allow|deny)\s+(all\b|\d|[\da-f]*:)/ };
