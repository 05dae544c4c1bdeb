// Other ways to fix a route than its edits, the simplest first.
import { overloadOf } from "./balance.js";
import { staysOnClusterIp, type ResolvedRoute } from "./data-path.js";
import { gainsNothingFromClusterIp, wantsService } from "./decision.js";
import type { Reason } from "./reasons.js";
import type { KnownRoute } from "./resolve.js";
import { SidecarAdvisor } from "./sidecars/advisor.js";
import type { InstallFacts } from "./sidecars/eligibility.js";
import { filterDefeatOf } from "./written-switches.js";
import { needsEveryPod } from "./sidecars/filtering.js";
import type { SidecarContext } from "./sidecars/context.js";
import type { RouteStatus, Verdict } from "./verdict.js";

const FIXABLE: readonly Verdict[] = ["bypassed", "unsafe", "needs-sidecar"];

export class Advisor {
  private readonly sidecars: SidecarAdvisor;

  constructor(context: SidecarContext, install?: InstallFacts) {
    this.sidecars = new SidecarAdvisor(context, install);
  }

  adviceOn(resolved: ResolvedRoute, status: RouteStatus): Reason[] {
    return [
      ...(FIXABLE.includes(status.verdict) ? settingAdvice(resolved) : []),
      ...this.sidecarRemarks(resolved, status),
    ];
  }

  /** What a sidecar does, fails to do, or could do for a route that is not yet as its Service asks. */
  private sidecarRemarks(resolved: ResolvedRoute, { verdict, reasons }: RouteStatus): Reason[] {
    const { route } = resolved;
    const { sidecar } = route;
    const idle = this.whySidecarIdle(resolved);
    if (idle) return [idle];
    if (verdict !== "unsafe" && verdict !== "needs-sidecar") return [];
    if (!sidecar) return this.sidecarAdvice(route);
    const { skip } = sidecar;
    return skip && !reasons.some(({ code }) => code === skip.code) ? [skip] : [];
  }

  /** The route does without a sidecar that was asked for, whatever its verdict. */
  private whySidecarIdle(resolved: ResolvedRoute): Reason | undefined {
    const { route, enabledBy = "" } = resolved;
    const { sidecar } = route;
    if (filterDefeatOf(resolved)) return undefined;
    if (sidecar?.mode === "filter" && !sidecar.skip && staysOnClusterIp(resolved)) {
      const message = `${enabledBy} sends it to the ClusterIP, round the filter sidecar.`;
      return { code: "switch-bypasses-filter", message };
    }
    if (!wantsService(route)) return undefined;
    if (!sidecar) return this.sidecars.refusalFor(route.instance);
    return sidecar.skip?.code === "sidecar-not-restarted" ? sidecar.skip : undefined;
  }

  private sidecarAdvice(route: KnownRoute): Reason[] {
    const { id, switch: own } = route.instance.controller;
    if (route.policy.policy === "always" && own) return [];
    if (route.hasFilter)
      return [{ code: "sidecar-not-restarted", message: `Only some pods of ${id} have the filter sidecar.` }];
    return [this.sidecars.recommendationFor({ ...route, service: route.service.live })];
  }
}

function settingAdvice({ route, upstreamOwner }: ResolvedRoute): Reason[] {
  const { instance, context, service, policy, hazards, passthrough } = route;
  // The controller's own routing hides far pods as the filter does, and keeps no cap.
  if (passthrough !== undefined || service.loadCap || hazards.some(needsEveryPod) || overloadOf(route))
    return [];
  const [exact, ...others] = instance.settings.map((settings) =>
    instance.controller.exactSetting?.({ ...context, settings }, service.locality),
  );
  if (!exact || others.includes(undefined)) return [];
  // `always` asks for the Service itself.
  if (!exact.dialsService && policy.policy === "always") return [];
  if (exact.dialsService && (hazards.length > 0 || gainsNothingFromClusterIp(route))) return [];
  const chart = exact.chartValue === undefined ? "" : ` (chart value ${exact.chartValue})`;
  const { enabledBy } = upstreamOwner.desired;
  const rest = enabledBy === undefined ? "with no switch and no sidecar" : `once ${enabledBy} is removed`;
  const message = `Simplest: set ${exact.setting}${chart}. ${instance.controller.id} then does this itself, ${rest}.`;
  return [{ code: "setting-would-do", message }];
}
