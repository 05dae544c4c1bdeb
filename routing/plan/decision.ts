// Whether to switch a group: all of it or none of it.
import type { KnownRoute, PlanOptions, Route } from "./resolve.js";
import type { IngressOrService } from "./edits.js";
import { ownEditsOf, whyUnwritable } from "./mark.js";
import { identityOf } from "../objects/objects.js";
import type { Reason } from "./reasons.js";

export interface Decision {
  isSwitched: boolean;
  /** The first route that holds the group back, and its first reason. */
  heldBy?: { route: Route; reason: Reason };
  /** Nothing holds it back but that it has a route older than the install. */
  notAdopted?: Reason;
}

/** The route whose switch the controller obeys for this one. */
export type UpstreamOwnerOf = (route: KnownRoute) => KnownRoute;

export function optOutOf({ policy, desired: { setting } }: KnownRoute): Reason | undefined {
  if (policy.refusal) return policy.refusal;
  if (setting?.state !== "off") return undefined;
  return {
    code: "switch-off",
    message: `${identityOf(setting.object)} has ${setting.key}: ${setting.value}.`,
  };
}

export function wantsService({ policy, service }: KnownRoute): boolean {
  return policy.policy === "always" || (policy.policy === "auto" && service.locality.request !== undefined);
}

/** Under `always` only the Service will do; otherwise any exact means is enough. */
export function isNativelyExact({ native, service, policy }: KnownRoute): boolean {
  return native === true && service.locality.isExact && policy.policy !== "always";
}

/** A switch would go round the filter. The proxy dials the Service itself, which is all that `always` asks. */
export function isLeftToSidecar({ sidecar, policy }: KnownRoute): boolean {
  if (sidecar?.mode === "filter") return policy.policy !== "always";
  return sidecar !== undefined && !sidecar.skip;
}

/** The object that carries this route's switch, and the key. */
export function switchTargetOf({
  instance,
  object,
  service,
}: KnownRoute): { object: IngressOrService; key: string } | undefined {
  const own = instance.controller.switch;
  const carrier = own?.on === "Ingress" && object.kind === "Ingress" ? object : service.live;
  return own && { object: carrier, key: own.key(instance.settings[0]) };
}

/** What holds this very route back, strongest first. */
export function objectionsOf(route: KnownRoute): Reason[] {
  const objections: Reason[] = [...route.hazards];
  const { setting } = route.desired;
  if (setting?.state === "invalid") {
    const where = `${setting.key} on ${identityOf(setting.object)}`;
    const message = `${where} is ${JSON.stringify(setting.value)}, which ${route.instance.controller.id} does not take for true.`;
    objections.push({ code: "switch-value-invalid", message });
  }
  const target = switchTargetOf(route);
  const unwritable = target && whyUnwritable(target.object, target.key);
  return unwritable ? [...objections, unwritable] : objections;
}

export function decide(group: Route[], upstreamOwnerOf: UpstreamOwnerOf, options: PlanOptions): Decision {
  const known: KnownRoute[] = [];
  for (const route of group) {
    const reason = route.unknown ? route.unknown[0] : (optOutOf(route) ?? objectionsOf(route)[0]);
    if (reason) return { isSwitched: false, heldBy: { route, reason } };
    if (!route.unknown) known.push(route);
  }
  const gains = (route: KnownRoute): boolean =>
    wantsService(route) &&
    !isNativelyExact(route) &&
    !isLeftToSidecar(route) &&
    upstreamOwnerOf(route).desired.enabledBy === undefined;
  if (!known.some(gains)) return { isSwitched: false };

  // An annotation that covers one of an Ingress's routes adopts the Ingress.
  const invited = new Set(known.filter(isAnnotated).map(({ object }) => object));
  const older = known.find(
    (route) => !invited.has(route.object) && !isAdopted(route, upstreamOwnerOf, options),
  );
  if (!older) return { isSwitched: true };
  const message = `${identityOf(older.object)} is older than nearhop's install, so it is only audited.`;
  return { isSwitched: false, notAdopted: { code: "not-adopted", message } };
}

function isAnnotated({ policy, service }: KnownRoute): boolean {
  return policy.isExplicit || service.locality.keys !== undefined;
}

function isAdopted(route: KnownRoute, upstreamOwnerOf: UpstreamOwnerOf, options: PlanOptions): boolean {
  if (options.isAdopted?.(route.object) ?? true) return true;
  // Its traffic already goes through the Service, or nearhop has been let in before.
  if (upstreamOwnerOf(route).live.enabledBy !== undefined) return true;
  const target = switchTargetOf(route);
  return target !== undefined && target.key in ownEditsOf(target.object).annotations;
}
