// Whether a Service is worth asking for locality, judged by all its routes as they would then be.
import {
  acceptsOverload,
  FINDINGS,
  gainlessnessOf,
  identityOf,
  type PlannedRoute,
  type Reason,
  type ReasonCode,
  type ResolvedRoute,
} from "../../routing/index.js";
import type { Forecaster } from "../audit/forecast/forecast.js";
import { gains, overloadIn, remediesFor, SPREAD_PODS } from "../audit/forecast/warnings.js";
import { leftOut } from "./asking.js";
import { overloadInRange } from "./autoscaled.js";

/** A route as it is, and as it would be if its Service asked. */
export interface Trial {
  actual: PlannedRoute;
  assumed: PlannedRoute;
}

export interface Omission {
  reason: Reason;
  /** Locality would pay, but something stands in its way, which the assumed verdicts name. */
  isHeldBack?: boolean;
}

// These come with the field itself, for any client of the ClusterIP, whether or not a route is switched.
const HAZARDS_OF_FIELD: readonly ReasonCode[] = ["service-proxy-drops-traffic", "publishes-unready"];

/** The planned edits alone would keep its requests near. A route that the server leaves alone counts, since fix edits it. */
export function wouldFollow({ resolved, verdict }: PlannedRoute): boolean {
  if (!resolved || !["honoured", "bypassed", "needs-sidecar"].includes(verdict)) return false;
  const { route, path, decision } = resolved;
  if (path.planned === "pods") return decision?.unmanaged !== undefined;
  if (escapesCap(resolved)) return false;
  return path.planned !== "cluster-ip" || !route.serviceProxy.planned.isUseless;
}

/** The route would follow trafficDistribution without the Service's load cap, which only a sidecar keeps. */
function escapesCap({ route, path }: ResolvedRoute): boolean {
  return route.service.loadCap !== undefined && (path.planned === "cluster-ip" || path.planned === "native");
}

/** `advises` works out what a load cap would do for an overloaded route, which is costly. */
export function whyOmitted(trials: Trial[], forecaster: Forecaster, advises: boolean): Omission | undefined {
  const routes = trials.map(({ assumed }) => assumed);
  const following = trials.filter(({ assumed }) => wouldFollow(assumed));
  const judged =
    following.length > 0 ? following : trials.filter(({ assumed }) => FINDINGS.includes(assumed.verdict));
  const reason = harmToRoutes(trials) ?? nothingToGain(trials) ?? byForecast(judged, forecaster, advises);
  if (reason) return { reason };
  const hazard = routes
    .flatMap(({ resolved }) => resolved?.route.hazards ?? [])
    .find(({ code }) => HAZARDS_OF_FIELD.includes(code));
  if (following.length === 0) {
    const why = "trafficDistribution would not reach this route as things stand, so it is not written.";
    return { reason: leftOut(why), isHeldBack: true };
  }
  const uncapped = routes.find(({ resolved }) => resolved && escapesCap(resolved));
  if (uncapped) {
    const why = `${identityOf(uncapped.route.object)} would follow trafficDistribution without the load cap.`;
    return { reason: leftOut(why, "Serve that route through a sidecar.") };
  }
  if (!hazard) return undefined;
  const accept = `Mend that first; \`nearhop explain ${hazard.code}\` says how.`;
  return { reason: leftOut(hazard.message, hazard.action ?? accept) };
}

function harmToRoutes(trials: Trial[]): Reason | undefined {
  for (const { actual, assumed } of trials) {
    const name = identityOf(assumed.route.object);
    if (assumed.verdict === "broken" && actual.verdict !== "broken")
      return leftOut(`${name} would fail. ${assumed.reasons[0]?.message ?? ""}`, assumed.reasons[0]?.action);
    const path = assumed.resolved?.path.planned;
    if (assumed.verdict === "opted-out" && (path === "cluster-ip" || path === "native"))
      return leftOut(
        `${name} has opted out, and would follow the Service's trafficDistribution all the same.`,
        "Give that route a Service of its own.",
      );
  }
  return undefined;
}

function nothingToGain(trials: Trial[]): Reason | undefined {
  const reasons = trials.map(({ assumed }) => assumed.resolved && gainlessnessOf(assumed.resolved.route));
  return reasons[0] && reasons.every(Boolean) ? leftOut(reasons[0].message) : undefined;
}

function byForecast(trials: Trial[], forecaster: Forecaster, advises: boolean): Reason | undefined {
  let mayGain = trials.length === 0;
  for (const { actual, assumed } of trials) {
    const forecast = forecaster.forecastInPlaceOf(actual, assumed);
    const { resolved } = assumed;
    mayGain ||=
      !forecast ||
      gains(forecast) ||
      resolved?.route.layout.rangeOf(resolved.route.service.live) !== undefined;
    if (!forecast || !resolved || acceptsOverload(resolved.route)) continue;
    const remedies = remediesFor(resolved, forecast, forecaster);
    const overload = overloadIn(forecast, advises ? remedies : { ...remedies, underCap: () => undefined });
    const through = trials.length > 1 ? ` through ${identityOf(assumed.route.object)}` : "";
    const reason = overload ? leftOutFor(overload, through) : overloadInRange(resolved.route, forecast);
    if (reason) return reason;
  }
  return mayGain
    ? undefined
    : leftOut("with the pods where they are, no request would stay nearer than it does now.");
}

function leftOutFor({ message, action = SPREAD_PODS }: Reason, through: string): Reason {
  return leftOut(
    `a pod would be overloaded${through}. ${message.replace(" takes ", " would take ")}`,
    action === SPREAD_PODS ? action : `${SPREAD_PODS} Or cap the load. ${action}`,
  );
}
