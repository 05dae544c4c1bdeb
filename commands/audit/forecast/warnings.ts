import { abbreviated } from "../../../util/collections.js";
import type { Reason } from "../../../routing/index.js";
import { percent } from "../../text.js";
import type { Forecast } from "./forecast.js";

// Half as much again is past the headroom that an autoscaler usually keeps.
const OVERLOAD_FACTOR = 1.5;
// Shares are sums of fractions.
const ROUNDING = 1e-9;

/** What locality costs this route, or fails to bring it. */
export function warningsOn(forecast: Forecast, isFinding: boolean, advisesFilter: boolean): Reason[] {
  const { now, after, sources, backends } = forecast;
  const warnings: Reason[] = [];
  const gains = now.leavesNode - after.leavesNode > ROUNDING || now.leavesZone - after.leavesZone > ROUNDING;
  if (isFinding && !gains) {
    warnings.push({
      code: "no-gain",
      message: "With the pods where they are, a fix would keep no request nearer.",
    });
  }
  const factor = after.busiestPod * backends.length;
  if (factor >= OVERLOAD_FACTOR - ROUNDING) {
    const message = `The busiest pod takes ${percent(after.busiestPod)} of requests, ${Number(factor.toFixed(1))} times an even share.`;
    warnings.push({ code: "overload", message });
  }
  if (backends.length > 1 && after.nodesWithOnePod.length > 0) {
    const message = `From ${abbreviated(after.nodesWithOnePod)}, every request depends on one near pod.`;
    const action = advisesFilter ? "Add a near pod, or use the filter sidecar, which probes it." : undefined;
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
