// The way that a route's requests take, now and once the plan is carried out.
import type { Mode } from "../../objects/sidecar.js";
import type { DataPath } from "../../topology/endpoint-choice.js";
import { isSwitchedByOwner, type Decision } from "./decision.js";
import type { KnownRoute } from "./routes.js";

/** A route with all that depends on other routes worked out. Verdict, forecast and trace read its path from here. */
export interface ResolvedRoute {
  route: KnownRoute;
  /** The route whose switch the controller obeys for this one: usually itself. */
  upstreamOwner: KnownRoute;
  /** Unset where there is no switch to decide on. */
  decision?: Decision;
  /** The annotation or setting that tells the controller to dial the Service now. */
  enabledBy?: string;
  path: { now: DataPath; planned: DataPath };
}

export function resolvePath(
  route: KnownRoute,
  upstreamOwner: KnownRoute,
  decision?: Decision,
): ResolvedRoute {
  const enabledBy = route.passthrough ?? upstreamOwner.switchAsStored.enabledBy;
  const staysOn = isSwitchedByOwner(route, upstreamOwner) || decision?.isSwitched === true;
  const sidecar = route.sidecar?.skip ? undefined : route.sidecar;
  const path = {
    now: pathOf(route, enabledBy !== undefined, sidecar?.isRunning ? sidecar.mode : undefined),
    planned: pathOf(route, staysOn, sidecar?.mode),
  };
  return { route, upstreamOwner, decision, enabledBy, path };
}

/**
 * The first that holds:
 * 1. `proxy`, since a request that it fronts never reaches the controller.
 * 2. `cluster-ip`, if the controller is told to dial the Service and does not ignore that.
 * 3. `filter` or `xds`, which narrow the endpoints that the controller's own routing would choose from.
 * 4. `native`, if that routing does what the Service asks.
 * 5. `pods`.
 */
function pathOf({ hazards, native }: KnownRoute, isSwitchOn: boolean, sidecar?: Mode): DataPath {
  if (sidecar === "proxy") return "proxy";
  if (isSwitchOn && !hazards.some(({ effect }) => effect === "dials-pods")) return "cluster-ip";
  return sidecar ?? (native === true ? "native" : "pods");
}

/** Whether requests reach the ClusterIP today, and still will once the plan is applied. */
export function staysOnClusterIp({ path }: ResolvedRoute): boolean {
  return path.now === "cluster-ip" && path.planned === "cluster-ip";
}
