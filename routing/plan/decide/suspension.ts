// When a group that could be switched goes without its switch for now.
//
// Behind a ClusterIP the controller keeps its connections, so a pod that turns unready or silent keeps its traffic.
// With the switch off, the controller sees pods again and does what it does without nearhop. Only the leader knows a
// Service's condition, so it writes the cause into the mark. The webhook and the commands leave that as it is stored.
import type { Suspension } from "../../facts/mark.js";
import { identityOf } from "../../objects/objects.js";
import type { Reason } from "../../objects/reasons.js";
import { isStrict } from "../../topology/locality.js";
import {
  overloadOf,
  storedSwitchOf,
  type KnownRoute,
  type PlanOptions,
  type ServiceCondition,
} from "./routes.js";

export interface Hold {
  cause: Suspension;
  route: KnownRoute;
  reason: Reason;
}

const CAUSES: Record<Suspension, string> = {
  unready: "a pod that was serving turned unready",
  silent: "a near pod stopped answering",
  layout: "it did not pay with the pods where they were",
};
const WELL: ServiceCondition = { isChanging: false };

/** A mesh may need the ClusterIP, and without it requests would leave what strict keys or `Local` allow. */
export function needsSwitchAlways({ policy, service }: KnownRoute): boolean {
  return policy.policy === "always" || isStrict(service.locality);
}

/** `gaining` are those of the group's routes for whose sake it would be switched. */
export function holdOn(group: KnownRoute[], gaining: KnownRoute[], options: PlanOptions): Hold | undefined {
  const states = group.map((route) => ({
    route,
    stored: storedSwitchOf(route, options),
    condition: options.hasServer ? options.conditionOf?.(route.service.stored) : WELL,
  }));
  const isSettled = states.every(({ condition }) => condition?.isChanging === false);
  const ailing = states.flatMap(({ route, condition }) =>
    condition?.ailment ? { route, ...condition.ailment } : [],
  );
  const ailment = ailing.find(({ cause }) => cause === "silent") ?? ailing[0];
  if (ailment) return suspended(ailment.route, ailment.cause, ailment.message);
  // Before the layout, which an unready pod changes too.
  for (const { route, stored, condition } of states)
    if (!condition && (stored === "unready" || stored === "silent")) return suspended(route, stored);

  // A Service that is starting up has one pod for a moment, and a switch that gains nothing can wait.
  const isKept = !isSettled && states.some(({ stored }) => stored === "on");
  const layout = emptyHoldOn(group) ?? layoutHoldOn(gaining, isKept);
  if (layout) return layout;
  const waiting = isSettled ? undefined : states.find(({ stored }) => stored === "layout");
  return waiting && suspended(waiting.route, "layout");
}

function emptyHoldOn(group: KnownRoute[]): Hold | undefined {
  const route = group.find(
    ({ instance, context, balance }) => instance.controller.yieldsWhenEmpty?.(context) && balance.isEmpty,
  );
  if (!route) return undefined;
  const message = `${identityOf(route.service.stored)} has no ready pod, and only without the switch does its share go to the main Ingress.`;
  return { cause: "layout", route, reason: { code: "nothing-to-gain", message } };
}

function layoutHoldOn(gaining: KnownRoute[], toleratesNoGain: boolean): Hold | undefined {
  for (const route of gaining) {
    const reason = overloadOf(route);
    if (reason) return { cause: "layout", route, reason };
  }
  // The switch also mends a controller's own routing where that falls short.
  const whyNoGain = (route: KnownRoute): Reason | undefined =>
    typeof route.native === "object" ? undefined : route.balance.gainlessness;
  const [route] = gaining;
  const reason = route && !toleratesNoGain && gaining.every(whyNoGain) && whyNoGain(route);
  return reason ? { cause: "layout", route, reason } : undefined;
}

function suspended(route: KnownRoute, cause: Suspension, why = CAUSES[cause]): Hold {
  const message = `The switch is off until ${identityOf(route.service.stored)} has been well for a while: ${why}.`;
  return { cause, route, reason: { code: "switch-suspended", message } };
}
