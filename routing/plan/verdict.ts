import type { KnownRoute } from "./resolve.js";
import {
  isLeftToSidecar,
  isNativelyExact,
  objectionsOf,
  optOutOf,
  wantsService,
  type Decision,
} from "./decision.js";
import { failureOf } from "./failures.js";
import { distributionOf, identityOf } from "../objects/objects.js";
import type { Reason } from "./reasons.js";

/** The first that applies. */
export const VERDICTS = [
  "unknown",
  "broken",
  "opted-out",
  "no-topology",
  "honoured",
  "unsupported",
  "unsafe",
  "needs-sidecar",
  "bypassed",
] as const;
export type Verdict = (typeof VERDICTS)[number];

/** The verdicts that call for action, worst first. */
export const FINDINGS: readonly Verdict[] = ["broken", "bypassed", "unsafe", "needs-sidecar"];

export interface RouteStatus {
  verdict: Verdict;
  reasons: Reason[];
}

/** A route among the others. */
export interface ResolvedRoute {
  route: KnownRoute;
  /** The route whose switch the controller obeys for this one: usually itself. */
  upstreamOwner: KnownRoute;
  /** Unset where there is no switch to decide on. */
  decision?: Decision;
}

/** Whether requests reach the ClusterIP today, and still will once the plan is applied. */
export function goesThroughService({ route, upstreamOwner, decision }: ResolvedRoute): boolean {
  if (upstreamOwner.live.enabledBy === undefined) return false;
  if (route.hazards.some(({ effect }) => effect !== undefined)) return false;
  return upstreamOwner.desired.enabledBy !== undefined || decision?.isSwitched === true;
}

export function judge(resolved: ResolvedRoute): RouteStatus {
  const { route } = resolved;
  const failure = failureOf(resolved);
  if (failure.length > 0) return { verdict: "broken", reasons: failure };
  const optOut = optOutOf(route);
  if (optOut) return { verdict: "opted-out", reasons: [optOut] };
  if (!wantsService(route)) {
    const message = `${identityOf(route.service.live)} asks for no locality.`;
    return { verdict: "no-topology", reasons: [{ code: "no-locality", message }] };
  }
  return judgeCoveredRoute(resolved) ?? judgeWorkingRoute(resolved) ?? judgeRouteToPods(resolved);
}

function judgeCoveredRoute({ route, upstreamOwner, decision }: ResolvedRoute): RouteStatus | undefined {
  const { sidecar, instance } = route;
  if (!sidecar || sidecar.skip || !isLeftToSidecar(route)) return undefined;
  const goesRound = upstreamOwner.desired.enabledBy !== undefined || decision?.isSwitched === true;
  if (sidecar.mode === "filter" && goesRound && !route.hazards.some(({ effect }) => effect === "dials-pods"))
    return undefined;
  if (!sidecar.isRunning) {
    const message = `The ${sidecar.mode} sidecar will serve it, but no pod of ${instance.controller.id} is running yet.`;
    return { verdict: "needs-sidecar", reasons: [{ code: "sidecar-not-restarted", message }] };
  }
  const message = `The ${sidecar.mode} sidecar acts on it in every running pod of ${instance.controller.id}.`;
  return { verdict: "honoured", reasons: [{ code: "sidecar", message }] };
}

/** For a route that already follows the Service, by the ClusterIP or by the controller's own routing. */
function judgeWorkingRoute(resolved: ResolvedRoute): RouteStatus | undefined {
  const { route, upstreamOwner } = resolved;
  const { id } = route.instance.controller;
  let how: Reason[];
  if (goesThroughService(resolved)) {
    const source =
      upstreamOwner.object === route.object
        ? ""
        : ` on ${identityOf(upstreamOwner.object)}, whose upstream it shares`;
    const message = `${id} dials the Service, because of ${upstreamOwner.live.enabledBy ?? ""}${source}.`;
    how = [{ code: "through-service", message }, ...route.hazards];
  } else if (isNativelyExact(route)) {
    how = [{ code: "native-routing", message: `${id} follows the Service's topology by itself.` }];
  } else {
    return undefined;
  }
  const { locality, live } = route.service;
  if (route.policy.policy === "always")
    return { verdict: "honoured", reasons: [...how, ...keysNotEnforced(route)] };
  if (!locality.isExact) return { verdict: "needs-sidecar", reasons: [...keysNotEnforced(route), ...how] };
  if (locality.derivedDistribution && locality.derivedDistribution !== distributionOf(live)) {
    const message = `${identityOf(live)} lacks the trafficDistribution: ${locality.derivedDistribution} that its keys call for.`;
    return { verdict: "bypassed", reasons: [{ code: "distribution-missing", message }] };
  }
  return { verdict: "honoured", reasons: how };
}

function judgeRouteToPods({ route, decision }: ResolvedRoute): RouteStatus {
  const { id, outOfReach } = route.instance.controller;
  if (outOfReach) return { verdict: "unsupported", reasons: [{ code: "out-of-reach", message: outOfReach }] };
  if (!decision)
    return { verdict: "needs-sidecar", reasons: [...withoutSwitch(route), ...keysNotEnforced(route)] };

  if (decision.heldBy) {
    const own = objectionsOf(route);
    const { route: other, reason } = decision.heldBy;
    const message = `Its switch also reaches ${identityOf(other.object)} → ${other.backend.service}, held back by ${reason.code}.`;
    return { verdict: "unsafe", reasons: own.length > 0 ? own : [{ code: "shared-switch", message }] };
  }
  if (route.sidecar?.skip && isLeftToSidecar(route) && !decision.isSwitched)
    return { verdict: "unsafe", reasons: [route.sidecar.skip] };
  const ignored = route.service.locality.request ?? "the Service";
  const reasons: Reason[] = [
    ...keysNotEnforced(route),
    ...(decision.notAdopted ? [decision.notAdopted] : []),
    { code: "dials-pods", message: `${id} dials pod addresses, which bypasses ${ignored}.` },
  ];
  return { verdict: route.service.locality.isExact ? "bypassed" : "needs-sidecar", reasons };
}

function withoutSwitch({ instance, obstacle, hazards }: KnownRoute): Reason[] {
  const { id, ownSetting, switchField } = instance.controller;
  if (obstacle !== undefined) return [{ code: "own-setting", message: obstacle }];
  const lack =
    switchField === undefined
      ? "has no switch that nearhop sets"
      : `its switch is the field ${switchField}, which nearhop does not set`;
  const reasons: Reason[] = [{ code: "no-switch", message: `${id} dials pod addresses, and ${lack}.` }];
  // Advising the field would be advising to break the route.
  if (switchField !== undefined && hazards.length > 0) return [...reasons, ...hazards];
  if (ownSetting)
    reasons.push({ code: "own-setting", message: `${id} has a setting of its own: ${ownSetting}.` });
  return reasons;
}

function keysNotEnforced({ service: { locality } }: KnownRoute): Reason[] {
  if (locality.isExact) return [];
  const nearest = locality.distribution
    ? `the nearest it comes is ${locality.distribution}`
    : "it ignores them";
  return [
    {
      code: "keys-not-enforced",
      message: `kube-proxy cannot enforce the keys ${locality.keys?.join(",") ?? ""}; ${nearest}.`,
    },
  ];
}
