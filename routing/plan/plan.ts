import { RouteResolver, type KnownRoute, type PlanOptions, type Route } from "./resolve.js";
import { getOrAdd, sortedBy, uniqueBy } from "../../util/collections.js";
import { resolvePath, type ResolvedRoute } from "./data-path.js";
import { storedSwitchOf, switchTargetOf } from "./switch-target.js";
import { decide, wantsService, type UpstreamOwnerOf, type Decision } from "./decision.js";
import { editTowards, type Edit, type IngressOrService } from "./edits.js";
import { findGroups } from "./groups.js";
import type { Suspension } from "./mark.js";
import { identityOf, namespaceOf } from "../objects/objects.js";
import { pauses } from "./pause.js";
import { Advisor } from "./advice.js";
import { mistakesAround, mistakesOfController } from "./mistakes.js";
import type { ControllerInstance } from "../discovery/instance.js";
import type { Reason } from "./reasons.js";
import { remarksOn } from "./remarks.js";
import { wholeCluster, type Scope } from "./scope.js";
import { ControllerDiscovery } from "../discovery/controller-discovery.js";
import { findUpstreamOwners } from "./upstreams.js";
import { judge, type RouteStatus } from "./verdict.js";
import type { ClusterView } from "../objects/view.js";

export interface PlannedRoute extends RouteStatus {
  route: Route;
  /** Unset for a route whose verdict is `unknown`. */
  resolved?: ResolvedRoute;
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
  discovery = new ControllerDiscovery(view),
): Plan {
  const resolver = new RouteResolver(view, discovery, options);
  const routeObjects = sortedBy(scope.routeObjects, identityOf);
  const routes = routeObjects.flatMap((object) => resolver.routesOf(object));
  const known = routes.filter((route): route is KnownRoute => !route.unknown);
  const upstreamOwners = findUpstreamOwners(known);
  const upstreamOwnerOf: UpstreamOwnerOf = (route) => upstreamOwners.get(route) ?? route;

  const decisions = new Map<Route, Decision>();
  // An object that several controllers serve cannot be judged, yet their switches reach it.
  const contested = uniqueBy(
    routes.filter(({ instance }) => !instance),
    ({ object }) => object,
  ).flatMap(({ object }) => resolver.contestedRoutesOf(object));
  for (const group of findGroups([...routes, ...contested])) {
    const decision = decide(group, upstreamOwnerOf, options);
    for (const route of group) decisions.set(route, decision);
  }
  const switches = switchesFor(known, (route) => plannedSwitchOf(route, decisions.get(route), options));
  const wanted = new Set(known.filter(wantsService).map(({ service }): IngressOrService => service.live));
  const ingresses = routeObjects.filter((object) => object.kind === "Ingress");
  const isEditable = (object: IngressOrService): boolean =>
    !pauses(options, namespaceOf(object)) && !options.excludedNamespaces?.includes(namespaceOf(object));
  const edits = [...ingresses, ...sortedBy(scope.services, identityOf)].filter(isEditable).flatMap(
    (object) =>
      editTowards(object, {
        annotations: {},
        ...switches.get(object),
        trafficDistribution: distributionFor(object, resolver, wanted.has(object)),
      }) ?? [],
  );
  const advisor = new Advisor({ view, discovery, defaultPolicy: options.defaultPolicy }, options.injection);
  const controllerMistakes = new Map<ControllerInstance, Reason[]>();
  return {
    routes: routes.map((route) => {
      const mistakes = mistakesAround(route, view);
      if (route.unknown) return { route, verdict: "unknown", reasons: [...route.unknown, ...mistakes] };
      const resolved = resolvePath(route, upstreamOwnerOf(route), decisions.get(route));
      const { verdict, reasons } = judge(resolved);
      const remarks = [
        ...mistakes,
        ...getOrAdd(controllerMistakes, route.instance, () =>
          uniqueBy(mistakesOfController(route.instance), ({ message }) => message),
        ),
        ...advisor.adviceOn(resolved, { verdict, reasons }),
        ...remarksOn(resolved, verdict, options),
      ];
      return {
        route,
        resolved,
        verdict,
        reasons: uniqueBy([...reasons, ...remarks], ({ message }) => message),
      };
    }),
    edits,
  };
}

/** The routes that this object has, or is the Service of. */
export function routesConcerning(object: IngressOrService, routes: PlannedRoute[]): PlannedRoute[] {
  return routes.filter(
    ({ route }) => route.object === object || (!route.unknown && route.service.live === object),
  );
}

type OwnSwitch = "on" | Suspension | undefined;

interface OwnSwitches {
  annotations: Record<string, string>;
  suspended: Record<string, Suspension>;
}

function plannedSwitchOf(route: KnownRoute, decision: Decision | undefined, options: PlanOptions): OwnSwitch {
  if (decision?.hold) return storedSwitchOf(route, options) && decision.hold.cause;
  if (decision?.isFrozen) return storedSwitchOf(route, options) && "on";
  return decision?.isSwitched ? "on" : undefined;
}

function switchesFor(
  routes: KnownRoute[],
  stateOf: (route: KnownRoute) => OwnSwitch,
): Map<IngressOrService, OwnSwitches> {
  const switches = new Map<IngressOrService, OwnSwitches>();
  for (const route of routes) {
    const state = stateOf(route);
    const target = state && route.desired.enabledBy === undefined ? switchTargetOf(route) : undefined;
    // The owner's value wins, even where a stronger annotation hides it.
    const written = target?.object.kind === "Service" ? route.context.service : route.context.object;
    if (!state || !target || written.metadata.annotations?.[target.key] !== undefined) continue;
    const own = getOrAdd(switches, target.object, (): OwnSwitches => ({ annotations: {}, suspended: {} }));
    if (state === "on") own.annotations[target.key] = "true";
    else own.suspended[target.key] = state;
  }
  return switches;
}

function distributionFor(
  object: IngressOrService,
  resolver: RouteResolver,
  hasWillingRoute: boolean,
): string | undefined {
  if (object.kind !== "Service") return undefined;
  const { derivedDistribution } = resolver.factsOf(object).locality;
  if (derivedDistribution === undefined) return undefined;
  // Under the default policy never, a route that opts in does so for its Service too.
  return hasWillingRoute || resolver.policyOf(object).policy !== "never" ? derivedDistribution : undefined;
}
