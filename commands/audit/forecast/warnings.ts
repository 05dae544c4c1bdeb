import { abbreviated } from "../../../util/collections.js";
import {
  couldGainFilter,
  MAX_LOAD,
  OVERLOAD_FACTOR,
  ROUNDING,
  type Reason,
  type ResolvedRoute,
  type Spread,
} from "../../../routing/index.js";
import { percent } from "../../text.js";
import type { Forecast, Forecaster } from "./forecast.js";

export const SPREAD_PODS = "Spread the backend's pods as the controller's are.";
// The cap to advise, and a lower one for a pod that stands just at it.
const ADVISED_CAPS = [OVERLOAD_FACTOR, 1.25];

export interface Remedies {
  advisesFilter: boolean;
  hasSidecar: boolean;
  underCap: (factor: number) => Spread | undefined;
}

export function remediesFor(
  { route, path }: ResolvedRoute,
  forecast: Forecast,
  forecaster: Forecaster,
): Remedies {
  return {
    advisesFilter: couldGainFilter(route),
    hasSidecar: path.planned === route.sidecar?.mode,
    underCap: (factor) => forecaster.underCap(route, forecast, factor),
  };
}

export function gains({ now, after }: Forecast): boolean {
  return now.leavesNode - after.leavesNode > ROUNDING || now.leavesZone - after.leavesZone > ROUNDING;
}

/** What locality costs this route, or fails to bring it. */
export function warningsOn(forecast: Forecast, promisesGain: boolean, remedies: Remedies): Reason[] {
  const { after, sources, backends } = forecast;
  const warnings: Reason[] = [];
  if (promisesGain && !gains(forecast)) {
    warnings.push({
      code: "no-gain",
      message: "With the pods where they are, a fix would keep no request nearer.",
    });
  }
  const overload = overloadIn(forecast, remedies);
  if (overload) warnings.push(overload);
  if (backends.length > 1 && after.nodesWithOnePod.length > 0) {
    const message = `From ${abbreviated(after.nodesWithOnePod)}, every request depends on one near pod.`;
    const action = remedies.advisesFilter
      ? "Add a near pod, or use the filter sidecar, which probes it."
      : undefined;
    warnings.push({ code: "single-near-pod", message, action });
  }
  const zone = sources[0]?.zone;
  const isOneZone = zone !== undefined && sources.every((source) => source.zone === zone);
  if (isOneZone && backends.some(({ endpoint }) => endpoint.zone !== zone)) {
    warnings.push({
      code: "controllers-in-one-zone",
      message: `Every controller pod is in zone ${zone}, so locality can favour only the backends there.`,
    });
  }
  if (after.unserved > ROUNDING) {
    warnings.push({
      code: "unserved",
      message: `The topology picks no endpoint for ${percent(after.unserved)} of requests, which fail.`,
    });
  }
  return warnings;
}

/** Under a cap, the owner has said what load is bearable. */
export function overloadIn(
  { after, backends, cap }: Forecast,
  { hasSidecar, underCap }: Remedies,
): Reason | undefined {
  const factor = after.busiestPod * backends.length;
  if (factor < OVERLOAD_FACTOR - ROUNDING || factor <= (cap ?? 0) + ROUNDING) return undefined;
  const message = `The busiest pod takes ${percent(after.busiestPod)} of requests, ${Number(factor.toFixed(1))} times an even share.`;
  const advised = ADVISED_CAPS.find((each) => each < factor - ROUNDING);
  const capped = cap === undefined && advised !== undefined ? underCap(advised) : undefined;
  const action =
    capped &&
    `Set ${MAX_LOAD}: "${advised ?? ""}" on the Service${hasSidecar ? "" : ", and give the controller a sidecar to keep it"}. The busiest pod would take ${percent(capped.busiestPod)}, and ${percent(capped.leavesZone)} would leave the zone.`;
  return { code: "overload", message, action: action ?? SPREAD_PODS };
}
