// Where a route's requests go now, and where they would go as its Service asks.
import type { KnownRoute } from "../../../routing/plan/resolve.js";
import { getOrAdd, groupBy } from "../../../util/collections.js";
import {
  byAddressFamily,
  endpointsOfPort,
  chooseEndpoints,
  chooseLikeKubeProxy,
  isReady,
  type ServiceEndpoint,
} from "../../../routing/topology/endpoint-choice.js";
import type { ControllerInstance } from "../../../routing/discovery/instance.js";
import { ZONE_LABEL } from "../../../routing/objects/keys.js";
import { namespaceOf, type Pod } from "../../../routing/objects/objects.js";
import type { PlannedRoute } from "../../../routing/plan/plan.js";
import { selects } from "../../../routing/objects/selectors.js";
import { findPortOrTarget } from "../../../routing/objects/services.js";
import { FINDINGS, goesThroughService } from "../../../routing/plan/verdict.js";
import { clientNodeIn, type ClusterView } from "../../../routing/objects/view.js";
import { spreadOf, type TrafficSource, type Spread } from "./spread.js";

export interface Forecast {
  now: Spread;
  after: Spread;
  sources: readonly TrafficSource[];
  /** The ready endpoints. */
  backends: readonly ServiceEndpoint[];
}

export class Forecaster {
  private readonly sources = new Map<ControllerInstance, TrafficSource[]>();
  private podsByNamespace?: Map<string, Pod[]>;

  constructor(private readonly view: ClusterView) {}

  /** Undefined where it is not known where the controller's or the backend's pods run. */
  forecastFor({ resolved, verdict }: PlannedRoute): Forecast | undefined {
    if (!resolved || verdict === "unsupported" || verdict === "broken") return undefined;
    const { route } = resolved;
    const sources = this.sourcesOf(route.instance);
    const candidates = sources.length > 0 ? this.candidatesOf(route) : [];
    const backends = candidates.filter(({ endpoint }) => isReady(endpoint));
    if (backends.length === 0) return undefined;

    const { live, locality } = route.service;
    const spreadBy = (choose: typeof chooseEndpoints, pool: ServiceEndpoint[]): Spread =>
      spreadOf(sources, (node) => choose(live, pool, clientNodeIn(this.view, node)));
    const field = locality.isAuto ? undefined : live.spec?.trafficDistribution;
    // A live cluster has already written all the hints that it will for the stored field.
    const hinted = (distribution: string | undefined): ServiceEndpoint[] =>
      live.metadata.uid !== undefined && distribution === field && this.hasSlices(route)
        ? candidates
        : withHints(candidates, distribution);
    const asAsked = (): Spread => spreadBy(chooseEndpoints, hinted(locality.distribution));
    let now: Spread;
    if (goesThroughService(resolved)) now = spreadBy(chooseLikeKubeProxy, hinted(field));
    else now = verdict === "honoured" ? asAsked() : spreadOf(sources, () => backends);
    return { now, after: FINDINGS.includes(verdict) ? asAsked() : now, sources, backends };
  }

  private sourcesOf(instance: ControllerInstance): TrafficSource[] {
    return getOrAdd(this.sources, instance, () => {
      const nodes = [...new Set(instance.runningPods)].flatMap(({ spec }) => spec?.nodeName ?? []);
      // Without its Node a pod's zone is unknown, which must not pass for a cluster of one zone.
      if (nodes.some((node) => !this.view.get("Node", "", node))) return [];
      return Array.from(
        groupBy(nodes.sort(), (node) => node),
        ([node, pods]) => ({ node, zone: this.zoneOf(node), share: pods.length / nodes.length }),
      );
    });
  }

  private hasSlices({ backend }: KnownRoute): boolean {
    return [...this.view.slicesOf(backend.namespace, backend.service)].length > 0;
  }

  private candidatesOf({ service: { live }, backend }: KnownRoute): ServiceEndpoint[] {
    const port = findPortOrTarget(live, backend.port);
    if (!port) return [];
    const slices = [...this.view.slicesOf(backend.namespace, backend.service)];
    const candidates =
      slices.length > 0 ? (byAddressFamily(endpointsOfPort(slices, port))[0] ?? []) : this.selectedPods(live);
    return candidates.map((candidate) => {
      const { endpoint } = candidate;
      return endpoint.zone
        ? candidate
        : { ...candidate, endpoint: { ...endpoint, zone: this.zoneOf(endpoint.nodeName) } };
    });
  }

  /** Files may hold a Service's pods and not its slices. */
  private selectedPods(service: KnownRoute["service"]["live"]): ServiceEndpoint[] {
    this.podsByNamespace ??= groupBy(this.view.list("Pod"), namespaceOf);
    return (this.podsByNamespace.get(namespaceOf(service)) ?? [])
      .filter(
        (pod) =>
          pod.spec?.nodeName && (pod.status?.phase ?? "Running") === "Running" && selects(service, pod),
      )
      .map(({ metadata: { name }, spec }) => ({
        address: name,
        port: 0,
        endpoint: { addresses: [name], nodeName: spec?.nodeName },
      }));
  }

  private zoneOf(node: string | undefined): string | undefined {
    return node === undefined ? undefined : this.view.get("Node", "", node)?.metadata.labels?.[ZONE_LABEL];
  }
}

/** The hints that Kubernetes writes for this trafficDistribution. Those already there are left as they are. */
function withHints(candidates: ServiceEndpoint[], distribution: string | undefined): ServiceEndpoint[] {
  if (distribution === undefined || candidates.some(({ endpoint }) => endpoint.hints)) return candidates;
  const hint = (name: string | undefined): { name: string }[] | undefined => (name ? [{ name }] : undefined);
  return candidates.map(({ endpoint, ...rest }) => {
    const hints = {
      forZones: hint(endpoint.zone),
      forNodes: distribution === "PreferSameNode" ? hint(endpoint.nodeName) : undefined,
    };
    return { ...rest, endpoint: { ...endpoint, hints } };
  });
}
