// What the plan says about a traced route, for the measurements to be held against.
import { uniqueBy } from "../../util/collections.js";
import {
  endpointsOfPort,
  chooseEndpoints,
  chooseLikeKubeProxy,
  isReady,
  type ServiceEndpoint,
} from "../../routing/topology/endpoint-choice.js";
import { poolingCost } from "../../routing/plan/costs.js";
import { Forecaster } from "../audit/forecast/forecast.js";
import { namespaceOf, type Pod } from "../../routing/objects/objects.js";
import type { PlannedRoute } from "../../routing/plan/plan.js";
import { findPortOrTarget } from "../../routing/objects/services.js";
import type { ResolvedRoute } from "../../routing/plan/verdict.js";
import { clientNodeIn, type ClusterView } from "../../routing/objects/view.js";
import type { Setup } from "./evidence.js";
import { podNameOf } from "./identify.js";

export interface Prediction extends Setup {
  /** Every address of every pod: two for each, under dual stack. */
  candidates: readonly ServiceEndpoint[];
  /** Each pod's share of requests as audit forecasts it, by name. */
  shares: ReadonlyMap<string, number>;
}

/** The ClusterIP's address family comes first. */
function candidatesFor({ route: { service, backend } }: ResolvedRoute, view: ClusterView): ServiceEndpoint[] {
  const port = findPortOrTarget(service.live, backend.port);
  const all = port ? endpointsOfPort(view.slicesOf(backend.namespace, backend.service), port) : [];
  const isSecondary = ({ address }: ServiceEndpoint): boolean =>
    address.includes(":") !== (service.live.spec?.clusterIP ?? "").includes(":");
  return all.sort((a, b) => Number(isSecondary(a)) - Number(isSecondary(b)));
}

/** As things stand: a switch that the plan would withdraw still routes today's requests. */
function meansOf({ verdict }: PlannedRoute, { route, upstreamOwner }: ResolvedRoute): Setup["means"] {
  if (upstreamOwner.live.enabledBy !== undefined && route.hazards.every(({ effect }) => effect === undefined))
    return "cluster-ip";
  return verdict === "honoured" ? "topology" : "pods";
}

/** `entries` are the controller pods that the requests can have gone through. */
export function predict(
  planned: PlannedRoute,
  resolved: ResolvedRoute,
  entries: Pod[],
  view: ClusterView,
): Prediction {
  const { instance, service, hazards, object } = resolved.route;
  const candidates = candidatesFor(resolved, view);
  const endpoints = uniqueBy(candidates, podNameOf);
  const means = meansOf(planned, resolved);
  const addresses = (candidates: ServiceEndpoint[]): string[] => candidates.map(({ address }) => address);
  const expectations = [...new Set(entries.flatMap(({ spec }) => spec?.nodeName ?? []))]
    .sort()
    .map((node) => {
      const clientNode = clientNodeIn(view, node);
      const asked = chooseEndpoints(service.live, endpoints, clientNode);
      const choices = {
        "cluster-ip": chooseLikeKubeProxy(service.live, endpoints, clientNode),
        topology: asked,
        pods: endpoints.filter(({ endpoint }) => isReady(endpoint)),
      };
      return { node, asked: addresses(asked), expected: addresses(choices[means]) };
    });
  const route = { ...resolved.route, instance: { ...instance, runningPods: entries } };
  const forecast = new Forecaster(view).forecastFor({ ...planned, resolved: { ...resolved, route } });
  const shares = new Map<string, number>();
  for (const each of candidates) {
    const share = forecast?.now.loads.get(each.address);
    if (share !== undefined) shares.set(podNameOf(each), share);
  }
  const sticky = means === "cluster-ip" ? "client-ip-affinity" : "sticky-sessions";
  return {
    controller: instance.controller.id,
    audit: `nearhop audit ${object.metadata.name} -n ${namespaceOf(object)}`,
    request: service.locality.request,
    isNodeLocal: service.locality.isNodeLocal,
    means,
    poolingRemedy: poolingCost(resolved.route)?.action,
    stickiness: hazards.find(({ code }) => code === sticky)?.message,
    endpoints,
    expectations,
    candidates,
    shares,
  };
}
