import { Assessor, type KnownRoute, type PlanOptions, type Route } from "./planning/assessment.js";
import { getOrAdd, sortedBy, uniqueBy } from "./collections.js";
import { decide, switchTargetOf, wantsService, type DeciderOf, type Decision } from "./planning/decision.js";
import { editTowards, type Edit, type Editable } from "./edits.js";
import { findGroups } from "./planning/groups.js";
import { identityOf } from "./objects.js";
import { remarksOn, sidecarRemarks } from "./planning/remarks.js";
import { wholeCluster, type Scope } from "./planning/scope.js";
import { Survey } from "./detection/survey.js";
import { findDeciders } from "./planning/upstreams.js";
import { judge, type Judgement, type Standing } from "./verdict.js";
import type { ClusterView } from "./view.js";

export interface PlannedRoute extends Judgement {
  route: Route;
  /** Unset for a route whose verdict is `unknown`. */
  standing?: Standing;
}

export interface Plan {
  routes: PlannedRoute[];
  edits: Edit[];
}

/** The one decision: what is true of each route in the scope, and which edits to make. Both come out sorted. */
export function plan(
  view: ClusterView,
  options: PlanOptions,
  scope: Scope = wholeCluster(view),
  survey = new Survey(view),
): Plan {
  const assessor = new Assessor(view, survey, options);
  const routeObjects = sortedBy(scope.routeObjects, identityOf);
  const routes = routeObjects.flatMap((object) => assessor.routesOf(object));
  const known = routes.filter((route): route is KnownRoute => !route.unknown);
  const deciders = findDeciders(known);
  const deciderOf: DeciderOf = (route) => deciders.get(route) ?? route;

  const decisions = new Map<Route, Decision>();
  // An object that several controllers serve cannot be judged, yet their switches reach it.
  const rivals = uniqueBy(
    routes.filter(({ installation }) => !installation),
    ({ object }) => object,
  ).flatMap(({ object }) => assessor.rivalRoutesOf(object));
  for (const group of findGroups([...routes, ...rivals])) {
    const decision = decide(group, deciderOf, options);
    for (const route of group) decisions.set(route, decision);
  }
  const switches = switchesFor(known.filter((route) => decisions.get(route)?.isSwitched));
  const wanted = new Set(known.filter(wantsService).map(({ service }): Editable => service.stored));
  const ingresses = routeObjects.filter((object) => object.kind === "Ingress");
  const edits = [...ingresses, ...sortedBy(scope.services, identityOf)].flatMap(
    (object) =>
      editTowards(object, {
        annotations: switches.get(object) ?? {},
        trafficDistribution: distributionFor(object, assessor, wanted.has(object)),
      }) ?? [],
  );
  return {
    routes: routes.map((route) => {
      if (route.unknown) return { route, verdict: "unknown", reasons: route.unknown };
      const standing = { route, decider: deciderOf(route), decision: decisions.get(route) };
      const { verdict, reasons } = judge(standing);
      const remarks = [
        ...sidecarRemarks(standing, { verdict, reasons }, assessor.coverage),
        ...remarksOn(standing, verdict, survey),
      ];
      return {
        route,
        standing,
        verdict,
        reasons: uniqueBy([...reasons, ...remarks], ({ message }) => message),
      };
    }),
    edits,
  };
}

function switchesFor(switched: KnownRoute[]): Map<Editable, Record<string, string>> {
  const switches = new Map<Editable, Record<string, string>>();
  for (const route of switched) {
    const target = route.written.cause === undefined ? switchTargetOf(route) : undefined;
    // The owner's value wins, even where a stronger annotation hides it.
    const written = target?.object.kind === "Service" ? route.context.service : route.context.object;
    if (!target || written.metadata.annotations?.[target.key] !== undefined) continue;
    getOrAdd(switches, target.object, (): Record<string, string> => ({}))[target.key] = "true";
  }
  return switches;
}

function distributionFor(object: Editable, assessor: Assessor, hasWillingRoute: boolean): string | undefined {
  if (object.kind !== "Service") return undefined;
  const { derivedDistribution } = assessor.factsOf(object).locality;
  if (derivedDistribution === undefined) return undefined;
  // Under the default policy never, a route that opts in does so for its Service too.
  return hasWillingRoute || assessor.policyOf(object).policy !== "never" ? derivedDistribution : undefined;
}
