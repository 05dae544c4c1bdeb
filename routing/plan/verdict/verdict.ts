import { distributionOf, identityOf } from "../../objects/objects.js";
import { actionFor, type Reason, type VERDICTS } from "../../objects/reasons.js";
import { whyKeysNotEnforced } from "../../service-proxy/behaviour.js";
import {
  capOn,
  gainsNothingFromClusterIp,
  isLeftToSidecar,
  isNativelyExact,
  objectionsOf,
  optOutOf,
  wantsService,
  type Decision,
} from "../decide/decision.js";
import { staysOnClusterIp, type ResolvedRoute } from "../decide/path.js";
import { overloadOf, type KnownRoute } from "../decide/routes.js";
import { failureOf } from "./failures.js";
import { filterDefeatOf, switchStillOn } from "./written-switches.js";

export type Verdict = (typeof VERDICTS)[number];

/** The verdicts that call for action, worst first. */
export const FINDINGS: readonly Verdict[] = ["broken", "bypassed", "unsafe", "needs-sidecar"];

export interface RouteStatus {
  verdict: Verdict;
  reasons: Reason[];
}

/** The first row that gives a reason decides. A route that cannot be resolved is `unknown`, and never gets here. */
const PRECEDENCE: readonly [Verdict, (resolved: ResolvedRoute) => Reason[]][] = [
  ["broken", failureOf],
  ["opted-out", optedOut],
  ["no-topology", asksForNothing],
  // Through a sidecar.
  ["bypassed", (resolved) => [filterDefeatOf(resolved) ?? []].flat()],
  ["needs-sidecar", sidecarStarting],
  ["needs-sidecar", sidecarTrustsClusterIp],
  ["honoured", sidecarActs],
  ["needs-sidecar", lacksCapKeeper],
  // To the ClusterIP, or by the controller's own routing.
  ["needs-sidecar", serviceProxyFallsShort],
  ["needs-sidecar", followsOnlyHints],
  ["bypassed", lacksDistribution],
  ["honoured", followsService],
  // To pods.
  ["needs-sidecar", lacksZone],
  ["unsupported", outOfReach],
  ["needs-sidecar", clusterIpWouldNotHelp],
  ["needs-sidecar", withoutSwitch],
  ["honoured", gainsNothing],
  ["unsafe", heldBack],
  ["unsafe", heldForNow],
  ["needs-sidecar", awaitsSidecar],
];

export function judge(resolved: ResolvedRoute): RouteStatus {
  for (const [verdict, reasonsFor] of PRECEDENCE) {
    const reasons = reasonsFor(resolved);
    if (reasons.length > 0) return { verdict, reasons };
  }
  const { service, serviceProxy, policy } = resolved.route;
  const isMet = serviceProxy.planned.shortfall === undefined || policy.policy === "always";
  return {
    verdict: service.locality.isExact && isMet ? "bypassed" : "needs-sidecar",
    reasons: dialsPods(resolved),
  };
}

function optedOut(resolved: ResolvedRoute): Reason[] {
  const reason = optOutOf(resolved.route);
  return reason ? [reason, ...switchStillOn(resolved), ...defeatedSettings(resolved)] : [];
}

function asksForNothing(resolved: ResolvedRoute): Reason[] {
  const { route } = resolved;
  if (wantsService(route)) return [];
  const defeated = defeatedSettings(resolved);
  return [
    { code: "no-locality", message: `${identityOf(route.service.stored)} asks for no locality.` },
    ...(defeated.length > 0 ? [throughService(resolved), ...defeated] : []),
  ];
}

/** What the ClusterIP breaks for a route that goes there without wanting locality. */
function defeatedSettings(resolved: ResolvedRoute): Reason[] {
  // An unready pod is a risk of its own only where it is the near one.
  return staysOnClusterIp(resolved)
    ? resolved.route.hazards.filter(({ code }) => code !== "publishes-unready")
    : [];
}

function isServedBySidecar({ route, path }: ResolvedRoute): boolean {
  return path.planned === route.sidecar?.mode && isLeftToSidecar(route);
}

function sidecarStarting(resolved: ResolvedRoute): Reason[] {
  const { route, path } = resolved;
  if (!isServedBySidecar(resolved) || route.sidecar?.isRunning) return [];
  const message = `The ${path.planned} sidecar will serve it, but no pod of ${route.instance.controller.id} is running yet.`;
  return [{ code: "sidecar-not-restarted", message }];
}

function sidecarTrustsClusterIp(resolved: ResolvedRoute): Reason[] {
  const { sidecar, serviceProxy, policy } = resolved.route;
  const { shortfall } = serviceProxy.now;
  if (!sidecar?.viaClusterIp || !shortfall || policy.policy === "always") return [];
  const message = "The proxy sidecar dials the ClusterIP. Injected anew, it would dial the endpoints itself.";
  return [shortfall, { code: "sidecar-not-restarted", message }];
}

function sidecarActs(resolved: ResolvedRoute): Reason[] {
  const { route, path } = resolved;
  if (!isServedBySidecar(resolved)) return [];
  const { loadCap } = route.service;
  const within = loadCap ? `, within a load cap of ${loadCap.factor}` : "";
  const message = `The ${path.planned} sidecar acts on it in every running pod of ${route.instance.controller.id}${within}.`;
  return [{ code: "sidecar", message }];
}

function lacksCapKeeper({ route }: ResolvedRoute): Reason[] {
  return route.instance.controller.outOfReach ? [] : capOn(route);
}

/** How the route follows its Service; empty if it does not. */
function howItFollows(resolved: ResolvedRoute): Reason[] {
  const { route } = resolved;
  const { id } = route.instance.controller;
  if (!staysOnClusterIp(resolved)) {
    return isNativelyExact(route)
      ? [{ code: "native-routing", message: `${id} follows the Service's topology by itself.` }]
      : [];
  }
  return [throughService(resolved), ...route.hazards];
}

function throughService({ route, upstreamOwner, enabledBy = "" }: ResolvedRoute): Reason {
  const { id } = route.instance.controller;
  const isOwn = route.passthrough !== undefined || upstreamOwner.object === route.object;
  const source = isOwn ? "" : ` on ${identityOf(upstreamOwner.object)}, whose upstream it shares`;
  return {
    code: "through-service",
    message: `${id} sends requests to the Service, because of ${enabledBy}${source}.`,
  };
}

function serviceProxyFallsShort(resolved: ResolvedRoute): Reason[] {
  const { serviceProxy, policy } = resolved.route;
  const { shortfall } = serviceProxy.planned;
  if (!shortfall || policy.policy === "always" || !staysOnClusterIp(resolved)) return [];
  return [shortfall, ...howItFollows(resolved)];
}

/** This comes before the reasons against a switch, which are not worth mending if the ClusterIP gains nothing. */
function clusterIpWouldNotHelp(resolved: ResolvedRoute): Reason[] {
  const { route, decision } = resolved;
  const { shortfall } = route.serviceProxy.planned;
  if (!shortfall || !gainsNothingFromClusterIp(route) || isLeftToSidecar(route)) return [];
  if (decision || route.obstacle !== undefined || route.instance.controller.switchField !== undefined)
    return [shortfall];
  return [];
}

/** The policy `always` asks only that the route go through the Service. */
function followsOnlyHints(resolved: ResolvedRoute): Reason[] {
  const { route } = resolved;
  if (route.policy.policy === "always" || route.service.locality.isExact) return [];
  const how = howItFollows(resolved);
  return how.length > 0 ? [...keysNotEnforced(route), ...how] : [];
}

function lacksDistribution(resolved: ResolvedRoute): Reason[] {
  const { policy, service } = resolved.route;
  const wanted = service.locality.derivedDistribution;
  if (policy.policy === "always" || !wanted || wanted === distributionOf(service.stored)) return [];
  const message = `${identityOf(service.stored)} lacks the trafficDistribution: ${wanted} that its keys call for.`;
  return howItFollows(resolved).length > 0 ? [{ code: "distribution-missing", message }] : [];
}

function followsService(resolved: ResolvedRoute): Reason[] {
  const how = howItFollows(resolved);
  return how.length > 0 ? [...how, ...keysNotEnforced(resolved.route)] : [];
}

function lacksZone({ route: { native, policy } }: ResolvedRoute): Reason[] {
  return typeof native === "object" && native.code === "zone-unknown" && policy.policy !== "always"
    ? [native]
    : [];
}

function outOfReach({ route }: ResolvedRoute): Reason[] {
  const message = route.instance.controller.outOfReach;
  return message ? [{ code: "out-of-reach", message }] : [];
}

function withoutSwitch({ route, decision }: ResolvedRoute): Reason[] {
  return decision ? [] : [...whyNoSwitch(route), ...keysNotEnforced(route)];
}

function whyNoSwitch({ instance, obstacle, hazards, context }: KnownRoute): Reason[] {
  const { id, ownSetting: own, switchField } = instance.controller;
  const ownSetting = typeof own === "function" ? own(context) : own;
  if (obstacle !== undefined) return [{ code: "own-setting", message: obstacle }];
  const lack =
    switchField === undefined
      ? "No annotation changes that"
      : `The field ${switchField} changes that, but nearhop does not set it`;
  const reasons: Reason[] = [
    { code: "no-switch", message: `${id} sends requests straight to pods. ${lack}.` },
  ];
  // Advising the field or the setting would be advising to break the route.
  if (hazards.some(({ effect }) => switchField !== undefined || effect)) return [...reasons, ...hazards];
  if (ownSetting)
    reasons.push({ code: "own-setting", message: `${id} has a setting of its own: ${ownSetting}.` });
  return reasons;
}

/** A switch is held back by the route's own hazard, by another route of its group, or by a sidecar that is paused. */
function heldBack({ route, decision }: ResolvedRoute): Reason[] {
  if (!decision?.heldBy) {
    const skip = route.sidecar?.skip;
    return skip && isLeftToSidecar(route) && !decision?.isSwitched ? [skip] : [];
  }
  const own = objectionsOf(route);
  return own.length > 0 ? own : [sharedWith(decision.heldBy)];
}

function sharedWith({ route, reason }: NonNullable<Decision["heldBy"]>): Reason {
  const message = `Its annotation would also act on ${identityOf(route.object)} → ${route.backend.service}, where it is unsafe because of ${reason.code}.`;
  return { code: "shared-switch", message };
}

/** Its requests already go where the Service asks. */
function gainsNothing({ route, decision }: ResolvedRoute): Reason[] {
  const reason = decision?.hold?.reason;
  if (reason?.code !== "nothing-to-gain") return [];
  return route.balance.isEmpty ? [reason] : [route.balance.gainlessness ?? []].flat();
}

function heldForNow({ route, decision }: ResolvedRoute): Reason[] {
  const hold = decision?.hold;
  if (!hold) return [];
  return [hold.reason.code === "overload" ? (overloadOf(route) ?? sharedWith(hold)) : hold.reason];
}

function awaitsSidecar({ route, decision }: ResolvedRoute): Reason[] {
  if (decision?.unmanaged?.code !== "sidecar-expected") return [];
  return [...[route.sidecar?.skip ?? []].flat(), decision.unmanaged];
}

function dialsPods({ route, decision }: ResolvedRoute): Reason[] {
  const ignored = route.service.locality.request ?? "the Service";
  return [
    ...keysNotEnforced(route),
    ...(decision?.unmanaged ? [decision.unmanaged] : []),
    {
      code: "dials-pods",
      message: `${route.instance.controller.id} sends requests straight to pods, and so ignores ${ignored}.`,
      action: decision?.unmanaged && (decision.unmanaged.action ?? actionFor(decision.unmanaged.code)),
    },
  ];
}

function keysNotEnforced({ service, serviceProxy }: KnownRoute): Reason[] {
  return whyKeysNotEnforced(service.locality, serviceProxy.planned);
}
