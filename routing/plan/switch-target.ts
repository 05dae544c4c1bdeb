// Where a route's switch is written, and what nearhop has stored there.
import type { IngressOrService } from "./edits.js";
import { ownEditsOf, type Suspension } from "./mark.js";
import type { KnownRoute, PlanOptions } from "./resolve.js";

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

/** nearhop's own switch as it is stored: on, or suspended for this cause. Undefined if it has none there. */
export function storedSwitchOf(
  route: KnownRoute,
  { storedVersionOf }: Pick<PlanOptions, "storedVersionOf"> = {},
): "on" | Suspension | undefined {
  const target = switchTargetOf(route);
  if (!target) return undefined;
  const { annotations, suspended } = ownEditsOf(storedVersionOf?.(target.object) ?? target.object);
  return target.key in annotations ? "on" : suspended?.[target.key];
}
