// Reasons that accompany a verdict without deciding it.
import type { KnownRoute } from "./assessment.js";
import { filterCosts, switchCosts } from "./costs.js";
import { wantsService } from "./decision.js";
import { isSwitchKey } from "../keys.js";
import { identityOf, type KubeObject } from "../objects.js";
import type { Reason } from "../reasons.js";
import type { Coverage } from "../sidecars/coverage.js";
import type { Survey } from "../detection/survey.js";
import { goesThroughService, type Judgement, type Standing, type Verdict } from "../verdict.js";

export function remarksOn(standing: Standing, verdict: Verdict, survey: Survey): Reason[] {
  const { route, decision } = standing;
  const { locality, hintProblems } = route.service;
  const remarks = [...locality.notes, ...route.notes, ...misplacedSwitches(route)];
  if (wantsService(route)) {
    if (typeof route.native === "string")
      remarks.push({ code: "native-routing-partial", message: route.native });
    remarks.push(...hintProblems);
  }
  if (decision?.isSwitched || goesThroughService(standing)) {
    const readsHints = locality.request !== undefined && !locality.isNodeLocal;
    if (survey.serviceProxyProblem && readsHints) remarks.push(survey.serviceProxyProblem);
    if (verdict !== "broken") remarks.push(...switchCosts(route));
  } else if (route.cover?.mode === "filter" && !route.cover.skip) {
    remarks.push(...filterCosts(route));
  }
  return [...remarks, ...route.installation.notes];
}

/** What a sidecar does, fails to do, or could do for a route that is not yet as its Service asks. */
export function sidecarRemarks(
  standing: Standing,
  { verdict, reasons }: Judgement,
  coverage: Coverage,
): Reason[] {
  const { route, decider } = standing;
  const { cover } = route;
  if (cover?.mode === "filter" && !cover.skip && goesThroughService(standing)) {
    const message = `${decider.stored.cause ?? ""} sends it to the ClusterIP, round the filter sidecar.`;
    return [{ code: "switch-bypasses-filter", message }];
  }
  if (verdict !== "unsafe" && verdict !== "needs-sidecar") return [];
  if (cover) return cover.skip && !reasons.some(({ code }) => code === cover.skip?.code) ? [cover.skip] : [];
  const { id, switch: own } = route.installation.controller;
  if (route.policy.policy === "always" && own) return [];
  if (route.hasFilter)
    return [{ code: "sidecar-not-restarted", message: `Only some pods of ${id} have the filter sidecar.` }];
  const advice = coverage.recommendationFor(route);
  return advice.code === "filter-would-do" ? [advice, ...filterCosts(route)] : [advice];
}

function misplacedSwitches({ installation, context, written }: KnownRoute): Reason[] {
  if (written.cause !== undefined) return [];
  const { id, switch: own } = installation.controller;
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
