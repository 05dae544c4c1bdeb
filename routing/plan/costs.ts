// What a route pays for its locality, and what its owner can do about it. nearhop writes none of these remedies.
import type { RouteContext } from "../controllers/controller.js";
import type { Reason } from "./reasons.js";
import { needsEveryPod } from "./sidecars/filtering.js";
import type { KnownRoute } from "./resolve.js";

/** Whether adding the filter sidecar is advice that the route's owner can follow. */
export function couldGainFilter({ instance, hasFilter, hazards, policy, service }: KnownRoute): boolean {
  return (
    instance.controller.filter !== undefined &&
    !hasFilter &&
    !hazards.some(needsEveryPod) &&
    policy.policy !== "always" &&
    service.locality.request !== undefined
  );
}

/** For a route that goes through the ClusterIP. */
export function switchCosts(route: KnownRoute): Reason[] {
  return [poolingCost(route), lostChecksCost(route)].filter((cost) => cost !== undefined);
}

export function poolingCost(route: KnownRoute): Reason | undefined {
  const { id, pooling } = route.instance.controller;
  const pooled = contextsOf(route).find((each) => !pooling?.isShortLived?.(each));
  if (!pooled) return undefined;
  return {
    code: "pooled-connections",
    message: `${id} keeps its connections to the ClusterIP, so an unready pod keeps its traffic, as does a far pod once a near one is back.`,
    action: orFilter(route, pooling?.remedy(pooled)),
  };
}

function lostChecksCost(route: KnownRoute): Reason | undefined {
  const lost = firstOf(route, route.instance.controller.podChecks);
  if (!lost) return undefined;
  return {
    code: "lost-health-checks",
    message: `${lost.message} A silent pod fails requests until it turns unready.`,
    action: orFilter(route, lost.action),
  };
}

function orFilter(route: KnownRoute, remedy: string | undefined): string | undefined {
  if (!couldGainFilter(route)) return remedy;
  return `${remedy ? `${remedy} Or use` : "Use"} the filter sidecar in place of the switch.`;
}

/** For a route that the filter narrows, or would. */
export function filterCosts(route: KnownRoute): Reason[] {
  const { id, filter } = route.instance.controller;
  const slow = firstOf(route, filter?.slowUpdates);
  if (!slow) return [];
  const message = `${id} takes up to ${Number(slow.seconds.toFixed(1))} s to apply a change, so with the filter it can go on dialling a lone near pod that has exited.`;
  return [{ code: "slow-updates", message, action: slow.action }];
}

/** During a rollout a cost holds until every set-up is rid of it. */
function contextsOf({ context, instance }: KnownRoute): RouteContext[] {
  return instance.settings.map((settings) => ({ ...context, settings }));
}

function firstOf<T>(route: KnownRoute, find?: (context: RouteContext) => T | undefined): T | undefined {
  return contextsOf(route)
    .map((each) => find?.(each))
    .find((found) => found !== undefined);
}
