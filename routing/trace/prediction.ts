// What the plan says about a traced route, for the measurements to be held against.
import { uniqueBy } from "../collections.js";
import {
  candidatesOf,
  chooseEndpoints,
  chooseLikeKubeProxy,
  isReady,
  type Candidate,
} from "../topology/endpoint-choice.js";
import { poolingCost } from "../planning/costs.js";
import { Forecaster } from "../forecast/forecast.js";
import { namespaceOf, type Pod } from "../objects.js";
import type { PlannedRoute } from "../plan.js";
import { findPortOrTarget } from "../services.js";
import type { Standing } from "../verdict.js";
import { vantageOf, type ClusterView } from "../view.js";
import type { Setup } from "./evidence.js";
import { podNameOf } from "./identify.js";

export interface Prediction extends Setup {
  /** Every address of every pod: two for each, under dual stack. */
  candidates: readonly Candidate[];
  /** Each pod's share of requests as audit forecasts it, by name. */
  shares: ReadonlyMap<string, number>;
}

/** The ClusterIP's address family comes first. */
function candidatesFor({ route: { service, backend } }: Standing, view: ClusterView): Candidate[] {
  const port = findPortOrTarget(service.stored, backend.port);
  const all = port ? candidatesOf(view.slicesOf(backend.namespace, backend.service), port) : [];
  const isSecondary = ({ address }: Candidate): boolean =>
    address.includes(":") !== (service.stored.spec?.clusterIP ?? "").includes(":");
  return all.sort((a, b) => Number(isSecondary(a)) - Number(isSecondary(b)));
}

/** As things stand: a switch that the plan would withdraw still routes today's requests. */
function meansOf({ verdict }: PlannedRoute, { route, decider }: Standing): Setup["means"] {
  if (decider.stored.cause !== undefined && route.hazards.every(({ effect }) => effect === undefined))
    return "cluster-ip";
  return verdict === "honoured" ? "topology" : "pods";
}

/** `entries` are the controller pods that the requests can have gone through. */
export function predict(
  planned: PlannedRoute,
  standing: Standing,
  entries: Pod[],
  view: ClusterView,
): Prediction {
  const { installation, service, hazards, object } = standing.route;
  const candidates = candidatesFor(standing, view);
  const endpoints = uniqueBy(candidates, podNameOf);
  const means = meansOf(planned, standing);
  const addresses = (candidates: Candidate[]): string[] => candidates.map(({ address }) => address);
  const expectations = [...new Set(entries.flatMap(({ spec }) => spec?.nodeName ?? []))]
    .sort()
    .map((node) => {
      const vantage = vantageOf(view, node);
      const asked = chooseEndpoints(service.stored, endpoints, vantage);
      const choices = {
        "cluster-ip": chooseLikeKubeProxy(service.stored, endpoints, vantage),
        topology: asked,
        pods: endpoints.filter(({ endpoint }) => isReady(endpoint)),
      };
      return { node, asked: addresses(asked), expected: addresses(choices[means]) };
    });
  const route = { ...standing.route, installation: { ...installation, runningPods: entries } };
  const forecast = new Forecaster(view).forecastFor({ ...planned, standing: { ...standing, route } });
  const shares = new Map<string, number>();
  for (const each of candidates) {
    const share = forecast?.now.loads.get(each.address);
    if (share !== undefined) shares.set(podNameOf(each), share);
  }
  const sticky = means === "cluster-ip" ? "client-ip-affinity" : "sticky-sessions";
  return {
    controller: installation.controller.id,
    audit: `nearhop audit ${object.metadata.name} -n ${namespaceOf(object)}`,
    request: service.locality.request,
    isNodeLocal: service.locality.isNodeLocal,
    means,
    poolingRemedy: poolingCost(standing.route)?.action,
    stickiness: hazards.find(({ code }) => code === sticky)?.message,
    endpoints,
    expectations,
    candidates,
    shares,
  };
}
