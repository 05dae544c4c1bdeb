import { ZONE_LABEL } from "../../objects/keys.js";
import { namespaceOf, type KubeObject, type Service } from "../../objects/objects.js";
import {
  asksForZoneAlone,
  loadCapOf,
  OVERLOAD_FACTOR,
  type LoadCap,
} from "../../topology/load-cap/max-load.js";
import { accepts, policyIn } from "../policy.js";
import type { SidecarContext } from "./context.js";

const DEFAULT_CAP: LoadCap = { factor: OVERLOAD_FACTOR, keys: [ZONE_LABEL], isDefault: true };

/** The cap that a sidecar keeps for a Service, which has its Namespace's keys. All its routes share one set of endpoints. */
export function sidecarCapOf(
  context: Pick<SidecarContext, "view" | "defaultPolicy">,
  service: Service,
): LoadCap | undefined {
  const { cap } = loadCapOf(service, context.view);
  if (cap || !asksForZoneAlone(service)) return cap;
  const lifts = (object: KubeObject): boolean =>
    accepts([object, service], "overload") || policyIn(context, service, object).policy === "always";
  let isRouted = false;
  for (const route of context.view.routeObjectsOf(namespaceOf(service), service.metadata.name)) {
    if (!lifts(route)) return DEFAULT_CAP;
    isRouted = true;
  }
  return isRouted || lifts(service) ? undefined : DEFAULT_CAP;
}
