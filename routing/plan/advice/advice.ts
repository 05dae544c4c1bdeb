// What is said of a route beside its verdict: other ways to fix it than its edits, the simplest first, and remarks.
import { isSwitchKey } from "../../controllers/index.js";
import { POLICY } from "../../objects/keys.js";
import { identityOf, type KubeObject } from "../../objects/objects.js";
import { traitsOf, type Reason } from "../../objects/reasons.js";
import { needsEveryPod } from "../../sidecars/filter.js";
import { usualModeOf } from "../../sidecars/injection/eligibility.js";
import { capOn, gainsNothingFromClusterIp, wantsService, whySettingsUnread } from "../decide/decision.js";
import { staysOnClusterIp, type ResolvedRoute } from "../decide/path.js";
import { overloadOf, type KnownRoute, type PlanOptions } from "../decide/routes.js";
import type { RouteStatus, Verdict } from "../verdict/verdict.js";
import { filterDefeatOf, writtenSwitchOf } from "../verdict/written-switches.js";
import { filterRisks, switchRisks } from "./risks.js";
import type { SidecarAdvisor } from "./sidecars.js";

const FIXABLE: readonly Verdict[] = ["bypassed", "unsafe", "needs-sidecar"];

const LEAVE_ALONE = `Leave its traffic as it is, and end this finding with the annotation ${POLICY}: never.`;
const CLUSTER_IP_RISKS =
  "The risk: it keeps its connections there and cannot check the pods. So an unready pod keeps its traffic, and a near pod that hangs or fails goes on getting every request.";

export function adviceOn(resolved: ResolvedRoute, status: RouteStatus, advisor: SidecarAdvisor): Reason[] {
  // Its own action mends it, and no sidecar or other setting is called for.
  if (status.reasons[0]?.code === "zone-unknown") return [];
  const idle = whySidecarIdle(resolved, advisor);
  return [
    ...(FIXABLE.includes(status.verdict) ? settingAdvice(resolved) : []),
    ...(idle ? [idle] : sidecarAdvice(resolved.route, status, advisor)),
  ];
}

/** A hazard's step depends on which way the route's requests go now. */
export function withHazardStep(reason: Reason, resolved: ResolvedRoute): Reason {
  const { category, action: usual } = traitsOf(reason.code);
  if (category !== "blocker" && category !== "trade-off") return reason;
  const own = reason.action ?? usual;
  if (resolved.path.now !== "cluster-ip") return { ...reason, action: own ?? LEAVE_ALONE };
  const { controller } = resolved.route.instance;
  const written = (controller.switch ?? controller.switchField) && writtenSwitchOf(resolved);
  if (!written) return reason;
  const { where, command } = written;
  return { ...reason, action: `Turn off ${where}.`, command, alternatives: [own ?? []].flat() };
}

/** The route does without a sidecar that was asked for, whatever its verdict. */
function whySidecarIdle(resolved: ResolvedRoute, advisor: SidecarAdvisor): Reason | undefined {
  const { route, enabledBy = "" } = resolved;
  const { sidecar } = route;
  if (filterDefeatOf(resolved)) return undefined;
  if (sidecar?.mode === "filter" && !sidecar.skip && staysOnClusterIp(resolved)) {
    const message = `${enabledBy} sends it to the ClusterIP, so the filter sidecar does nothing for it.`;
    return { code: "switch-bypasses-filter", message };
  }
  if (!wantsService(route)) return undefined;
  if (!sidecar) return advisor.refusalFor(route.instance);
  return sidecar.skip?.code === "sidecar-not-restarted" ? sidecar.skip : undefined;
}

/** What a sidecar fails to do, or could do, for a route that is not yet as its Service asks. */
function sidecarAdvice(
  route: KnownRoute,
  { verdict, reasons }: RouteStatus,
  advisor: SidecarAdvisor,
): Reason[] {
  if (verdict !== "unsafe" && verdict !== "needs-sidecar") return [];
  const { controller } = route.instance;
  const skip = route.sidecar?.skip;
  if (route.sidecar) return skip && !reasons.some(({ code }) => code === skip.code) ? [skip] : [];
  if (route.policy.policy === "always" && controller.switch) return [];
  if (route.sidecars.hasFilter)
    return [
      {
        code: "sidecar-not-restarted",
        message: `Only some pods of ${controller.id} have the ${usualModeOf(controller)} sidecar.`,
      },
    ];
  return [advisor.recommendationFor(route)];
}

function settingAdvice({ route, upstreamOwner }: ResolvedRoute): Reason[] {
  const { instance, contexts, service, policy, hazards, passthrough } = route;
  // The controller's own routing hides far pods as the filter does, and keeps no cap.
  if (passthrough !== undefined || service.loadCap || hazards.some(needsEveryPod) || overloadOf(route))
    return [];
  const [exact, ...others] = contexts.map((each) =>
    instance.controller.exactSetting?.(each, service.locality),
  );
  if (!exact || others.includes(undefined)) return [];
  // `always` asks for the Service itself.
  if (!exact.dialsService && policy.policy === "always") return [];
  if (exact.dialsService && (hazards.length > 0 || gainsNothingFromClusterIp(route))) return [];
  const chart = exact.chartValue === undefined ? "" : ` (chart value ${exact.chartValue})`;
  const { enabledBy } = upstreamOwner.switchAsWritten;
  const rest = enabledBy === undefined ? "" : `, once ${enabledBy} is removed`;
  const { id } = instance.controller;
  const message = exact.dialsService
    ? `Set ${exact.setting}. ${id} then sends requests to the ClusterIP. ${CLUSTER_IP_RISKS}`
    : `Set ${exact.setting}${chart}. ${id} then keeps requests near by itself${rest}.`;
  return [{ code: "setting-would-do", message }];
}

/** Reasons that accompany a verdict without deciding it. */
export function remarksOn(resolved: ResolvedRoute, verdict: Verdict, options: PlanOptions): Reason[] {
  const { route, path } = resolved;
  const remarks = [...route.service.locality.notes, ...route.notes, ...misplacedSwitches(route)];
  if (wantsService(route)) {
    // Native routing that fails is reported by the verdict, and only while requests take that way.
    if (typeof route.native === "object" && route.native.code !== "native-routing-fails")
      remarks.push(route.native);
    remarks.push(...(path.planned === "native" ? ownRoutingRemarks(route) : route.service.hintProblems));
  }
  if (route.instance.controller.outOfReach) remarks.push(...capOn(route));
  if (path.planned === "cluster-ip") {
    const { shortfall, doubt, danger } = route.serviceProxy.planned;
    remarks.push(...[shortfall, doubt, danger].filter((each) => each !== undefined));
    // These have better advice than how to live with the switch.
    if (verdict !== "broken" && verdict !== "opted-out" && !filterDefeatOf(resolved))
      remarks.push(...switchRisks(resolved));
  } else if (path.now === "filter") {
    remarks.push(...filterRisks(route));
  }
  const unread = wantsService(route) ? whySettingsUnread(route.instance, options) : undefined;
  return [...remarks, ...(unread ? [unread] : []), ...route.instance.notes];
}

function ownRoutingRemarks({ instance: { controller, runningPods }, service }: KnownRoute): Reason[] {
  // Routing that goes by zones needs no hints.
  if (!controller.zoneRules) return service.hintProblems;
  if (!controller.gateway?.ownerOfPod || runningPods.length > 0) return [];
  const message = `The pods that ${controller.id} runs for a Gateway were not found, so each is taken to know its zone.`;
  return [{ code: "settings-unknown", message, action: "Audit the cluster while they run." }];
}

function misplacedSwitches({ instance, context, switchAsWritten }: KnownRoute): Reason[] {
  if (switchAsWritten.enabledBy !== undefined) return [];
  const { id, switch: own } = instance.controller;
  const keysOnEither = own?.serviceKeys?.(context.settings);
  if (own && !keysOnEither) {
    const wrongObject = own.on === "Service" ? context.object : context.service;
    const key = keysOn(wrongObject).find((each) => each.toLowerCase() === own.key(context.settings));
    if (key !== undefined) {
      const message = `${key} on ${identityOf(wrongObject)} does nothing: ${id} reads it on the ${own.on}.`;
      return [{ code: "switch-on-wrong-object", message }];
    }
  }
  // A Service's keys may be meant for another of its routes, so only the route's own object is judged.
  const read = keysOnEither ?? [own?.key(context.settings)];
  return keysOn(context.object)
    .filter((key) => isSwitchKey(key) && !read.includes(key))
    .map((key) => ({ code: "switch-of-other-controller", message: `${id} does not read ${key}.` }));
}

function keysOn({ metadata }: KubeObject): string[] {
  return Object.keys(metadata.annotations ?? {}).sort();
}
