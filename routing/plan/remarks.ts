// Reasons that accompany a verdict without deciding it.
import type { KnownRoute, PlanOptions } from "./resolve.js";
import { filterCosts, switchCosts } from "./costs.js";
import { capOn, wantsService } from "./decision.js";
import { isSwitchKey } from "../controllers/index.js";
import { identityOf, type KubeObject } from "../objects/objects.js";
import type { Reason } from "./reasons.js";
import { whySettingsUnread } from "./unread-settings.js";
import { filterDefeatOf } from "./written-switches.js";
import type { Verdict } from "./verdict.js";
import type { ResolvedRoute } from "./data-path.js";

export function remarksOn(resolved: ResolvedRoute, verdict: Verdict, options: PlanOptions): Reason[] {
  const { route, path } = resolved;
  const { locality, hintProblems } = route.service;
  const remarks = [...locality.notes, ...route.notes, ...misplacedSwitches(route)];
  if (wantsService(route)) {
    // Native routing that fails is reported by the verdict, and only while requests take that way.
    if (typeof route.native === "object" && route.native.code !== "native-routing-fails")
      remarks.push(route.native);
    remarks.push(...hintProblems);
  }
  if (route.instance.controller.outOfReach) remarks.push(...capOn(route));
  if (path.planned === "cluster-ip") {
    const { shortfall, doubt, danger } = route.serviceProxy.planned;
    remarks.push(...[shortfall, doubt, danger].filter((each) => each !== undefined));
    // These have better advice than how to live with the switch.
    if (verdict !== "broken" && verdict !== "opted-out" && !filterDefeatOf(resolved))
      remarks.push(...switchCosts(resolved));
  } else if (path.now === "filter") {
    remarks.push(...filterCosts(route));
  }
  const unread = wantsService(route) ? whySettingsUnread(route.instance, options) : undefined;
  return [...remarks, ...(unread ? [unread] : []), ...route.instance.notes];
}

function misplacedSwitches({ instance, context, desired }: KnownRoute): Reason[] {
  if (desired.enabledBy !== undefined) return [];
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
