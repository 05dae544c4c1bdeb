import { annotationOf, type StringMap } from "../../objects/objects.js";
import { findHazards, isHttp2, lookupIn, type HazardRule } from "../annotations.js";
import type { Hazard, RouteContext } from "../controller.js";
import { affinitySourcesOf, mainsOf } from "./nginx-canary.js";

export const NGINX_PREFIX = "nginx.ingress.kubernetes.io/";

const AFFINITY: HazardRule = { code: "sticky-sessions", names: ["affinity"] };
const PROTOCOL: HazardRule = { code: "long-lived-connections", names: ["backend-protocol"], when: isHttp2 };
const RETRIES: readonly HazardRule[] = [
  { code: "tuned-balancing", names: ["proxy-next-upstream"], when: (value) => value !== "off" },
  { code: "tuned-balancing", names: ["proxy-next-upstream-tries", "proxy-next-upstream-timeout"] },
];

export const NGINX_HAZARDS: readonly HazardRule[] = [
  AFFINITY,
  { code: "sticky-sessions", names: ["upstream-hash-by"] },
  { code: "fallback-backend", names: ["default-backend"] },
  PROTOCOL,
  { code: "tuned-balancing", names: ["load-balance"], when: (value) => value !== "round_robin" },
  ...RETRIES,
];

/** A route's own hazards and, for a canary, those of its main Ingress. Hashing, balancing and the switch are not inherited. */
export function nginxHazards(
  route: RouteContext,
  prefix = NGINX_PREFIX,
  { config, inheritsAffinity = true }: { config?: StringMap; inheritsAffinity?: boolean } = {},
): Hazard[] {
  const own = findHazards(NGINX_HAZARDS, lookupIn([route.object], [prefix], config));
  const mains = mainsOf(route, prefix);
  if (mains.length === 0) return own;
  const isSticky =
    inheritsAffinity && annotationOf(route.object, `${prefix}affinity-canary-behavior`) !== "legacy";
  const inherited = [
    ...findHazards(
      [AFFINITY],
      lookupIn(isSticky ? affinitySourcesOf(mains, route.view, prefix) : [], [prefix]),
    ),
    ...mains.flatMap(({ object }) => findHazards([PROTOCOL, ...RETRIES], lookupIn([object], [prefix]))),
  ];
  return [
    ...own,
    ...inherited.map((hazard) => ({ ...hazard, message: `${hazard.message} This canary inherits it.` })),
  ];
}
