// What a trace knows: the plan's expectations beside the measurements.
import type { ClusterView } from "../../routing/cluster/view.js";
import { serviceFactsOf } from "../../routing/facts/service.js";
import { POLICY, ZONE_LABEL } from "../../routing/objects/keys.js";
import { namespaceOf, type Pod, type Service } from "../../routing/objects/objects.js";
import { findPortOrTarget, isReady } from "../../routing/objects/services.js";
import { poolingRisk } from "../../routing/plan/advice/risks.js";
import type { ResolvedRoute } from "../../routing/plan/decide/path.js";
import { chooserFor } from "../../routing/plan/endpoints.js";
import type { PlannedRoute } from "../../routing/plan/plan.js";
import { writtenSwitchOf } from "../../routing/plan/verdict/written-switches.js";
import type { Backend } from "../../routing/routes/index.js";
import {
  inPrimaryFamily,
  serviceEndpoints,
  type Chooser,
  type DataPath,
  type ServiceEndpoint,
} from "../../routing/topology/endpoint-choice.js";
import { PeerFinder } from "../../routing/topology/load-cap/subsets.js";
import { isStrict } from "../../routing/topology/locality.js";
import { abbreviated, groupBy, sortedBy, uniqueBy } from "../../util/collections.js";
import { shellWord } from "../../util/format.js";
import { Forecaster } from "../audit/forecast/forecast.js";
import type { Input } from "../input/files.js";
import { podNameOf } from "./landing.js";

export type DiagnosisCode =
  | "unreachable"
  | "no-local-endpoint"
  | "unready-pod-answers"
  | "bypassed"
  | "giving-way"
  | "pinned"
  | "requests-fail"
  | "honoured"
  | "no-topology"
  | "unidentified"
  | "inconclusive";

export interface Diagnosis {
  code: DiagnosisCode;
  message: string;
  /** The one best step. */
  next: string;
  /** The command that takes it. */
  command?: string;
}

export interface Dial {
  /** The node that dialled. */
  from: string;
  address: string;
  /** Null for the ClusterIP. */
  pod: string | null;
  /** The endpoint's node; null for the ClusterIP. */
  node: string | null;
  ok: boolean;
  error?: string;
}

/** What one controller node should send to. */
interface Expectation {
  node: string;
  zone?: string;
  /** The address of a controller pod there. */
  entry?: string;
  /** Addresses that the Service's topology picks. */
  asked: string[];
  /** Addresses that requests should reach as things are set up now. */
  expected: string[];
}

interface Setup {
  controller: string;
  service: Service;
  /** What the Service asks for, in words; undefined if nothing. */
  request?: string;
  isNodeLocal: boolean;
  /** How the controller is set up to find pods; undefined if it is not known. */
  path?: DataPath;
  /** How audit knows the service proxy to fall short of the request. */
  proxyFault?: string;
  /** What audit advises against pooled connections. */
  poolingRemedy?: string;
  /** What audit knows that would tie requests to one pod. */
  stickiness?: string;
  /** Why audit calls the route opted out. */
  optOut?: string;
  /** What to run kubectl with, once for each, so that requests no longer stay near. Unset where nothing would do that. */
  widening?: string[];
  /** Each pod's share of requests as audit forecasts it, by name. */
  shares: ReadonlyMap<string, number>;
  /** One for each pod. */
  endpoints: readonly ServiceEndpoint[];
  /** For each node that may have taken the requests. */
  expectations: readonly Expectation[];
}

export interface TraceEvidence extends Setup {
  /** The command that explains this route. */
  audit: string;
  /** kubectl, with the flags that pick this cluster. */
  kubectl: string;
  /** The controller pods whose sidecar has widened the Service. Unset if none could be asked. */
  widenedIn?: readonly Pod[];
  reach: readonly Dial[];
  /** Requests answered, by the address of the pod. */
  landed: ReadonlyMap<string, number>;
  /** Those of them that got a 5xx. */
  failedOn: ReadonlyMap<string, number>;
  /** All with no answer, or with a 5xx. */
  failed: number;
  /** Answers that did not fail, and named no pod. */
  untold: number;
  sent: number;
  connections: number;
  /** A 3xx or 4xx, if most requests got it and it named no pod. */
  turnedAway?: number;
}

export function namesOf(endpoints: readonly ServiceEndpoint[]): string {
  return abbreviated(endpoints.map(podNameOf).sort());
}

export function readyOf({ endpoints }: Setup): ServiceEndpoint[] {
  return endpoints.filter(({ endpoint }) => isReady(endpoint));
}

export function answered({ endpoints, landed }: TraceEvidence): ServiceEndpoint[] {
  return endpoints.filter(({ address }) => landed.has(address));
}

/** How many requests are known to have landed on these pods. */
export function countOn({ landed, endpoints }: TraceEvidence, pods = endpoints): number {
  return pods.reduce((sum, { address }) => sum + (landed.get(address) ?? 0), 0);
}

export function shareOf(evidence: TraceEvidence, pods: readonly ServiceEndpoint[]): number {
  return countOn(evidence, pods) / Math.max(countOn(evidence), 1);
}

/** The ready pods that no controller node should send to. None, if those nodes are not known. */
export function ruledOut(setup: Setup, by: "asked" | "expected"): ServiceEndpoint[] {
  if (setup.expectations.length === 0) return [];
  const allowed = new Set(setup.expectations.flatMap((each) => each[by]));
  return readyOf(setup).filter(({ address }) => !allowed.has(address));
}

/** Those of them that answered. */
export function strays(evidence: TraceEvidence, by: "asked" | "expected"): ServiceEndpoint[] {
  return ruledOut(evidence, by).filter(({ address }) => evidence.landed.has(address));
}

export function againstPooling({ poolingRemedy }: Setup): string {
  return `Restart the controller, so that it connects anew.${poolingRemedy ? ` To prevent it: ${poolingRemedy}` : ""}`;
}

export function caveatOf({ expectations }: Setup): string {
  return expectations.length > 1
    ? " Which controller pod took each request cannot be seen: give one's address as --url to be sure."
    : "";
}

/** Why one pod takes more than its share. */
export function pinningOf(evidence: Setup): { cause: string; next: string } {
  if (evidence.stickiness)
    return { cause: evidence.stickiness, next: "Remove that setting if it is not wanted." };
  if (evidence.path === "cluster-ip") {
    return {
      cause: "kube-proxy picks a pod once for each connection, and the controller reuses its connections.",
      next: againstPooling(evidence),
    };
  }
  return {
    cause: "No setting that nearhop reads explains it.",
    next: "Look for a hash, a cookie or a cache on the way to the pods.",
  };
}

/** Every address of every pod: two for each, under dual stack. Those in the ClusterIP's family come first. */
export function candidatesOf({ namespace, service, port }: Backend, view: ClusterView): ServiceEndpoint[] {
  const stored = view.get("Service", namespace, service);
  const found = stored && findPortOrTarget(stored, port);
  const all = found ? serviceEndpoints(view, stored, found) : [];
  return stored ? [...new Set([...inPrimaryFamily(stored, all), ...all])] : [];
}

/** What the plan says about a traced route. `entries` are the controller pods that the requests can have gone through. */
export function predict(
  planned: PlannedRoute,
  service: Service,
  entries: Pod[],
  { cache: view, settings }: Pick<Input, "cache" | "settings">,
): Setup & { candidates: readonly ServiceEndpoint[] } {
  const { route, resolved } = planned;
  const candidates = candidatesOf(route.backend, view);
  const endpoints = uniqueBy(candidates, podNameOf);
  const { request, isNodeLocal } = (resolved?.route.service ?? serviceFactsOf(service, view)).locality;
  const path = resolved?.path.now;
  const isSticky = ({ code }: { code: string }): boolean =>
    code === "client-ip-affinity"
      ? (path ?? "cluster-ip") === "cluster-ip"
      : code === "sticky-sessions" && path !== "cluster-ip";
  const stickiness = route.hazards.find(isSticky)?.message;
  const shares = new Map<string, number>();
  const known = { service, request, isNodeLocal, path, stickiness, endpoints, candidates, shares };
  if (!resolved) return { ...known, controller: "the controller", expectations: [] };

  const peers = new PeerFinder(view);
  const [asked, expected] = [
    chooserFor(resolved, "asked", endpoints, peers),
    chooserFor(resolved, "now", endpoints, peers),
  ];
  const addressesOf = (pods: Pod[], choose: Chooser): string[] => [
    ...new Set(pods.flatMap(choose).map(({ address }) => address)),
  ];
  const expectations = sortedBy(
    groupBy(entries, ({ spec }) => spec?.nodeName ?? ""),
    ([node]) => node,
  )
    .filter(([node]) => node !== "")
    .map(([node, pods]) => ({
      node,
      zone: view.get("Node", "", node)?.metadata.labels?.[ZONE_LABEL],
      entry: pods[0]?.status?.podIP,
      asked: addressesOf(pods, asked),
      expected: addressesOf(pods, expected),
    }));
  const forecast = new Forecaster(view).forecastFor(planned, entries);
  for (const each of candidates) {
    const share = forecast?.now.loads.get(each.address);
    if (share !== undefined) shares.set(podNameOf(each), share);
  }
  const { shortfall, danger } = resolved.route.serviceProxy.now;
  return {
    ...known,
    controller: resolved.route.instance.controller.id,
    proxyFault: (shortfall ?? danger)?.message,
    poolingRemedy: poolingRisk(resolved.route)?.action,
    optOut: planned.verdict === "opted-out" ? planned.reasons[0]?.message : undefined,
    widening: wideningOf(resolved, settings.hasServer === true),
    expectations,
  };
}

/** An opt-out reaches a sidecar, and through the server nearhop's own switch. A switch of the user's must be removed. */
function wideningOf(resolved: ResolvedRoute, hasServer: boolean): string[] | undefined {
  const { route, upstreamOwner, path } = resolved;
  const { stored, locality } = route.service;
  if ([isStrict(locality), route.native === true, route.passthrough].some(Boolean)) return undefined;
  const where = `-n ${shellWord(namespaceOf(stored))} annotate ${shellWord(`service/${stored.metadata.name}`)}`;
  // The field manager keeps Flux from removing the annotation.
  const optOut = `${where} ${POLICY}=never --overwrite --field-manager=flux-client-side-apply`;
  const steps = hasServer || route.sidecar ? [optOut] : [];
  if (upstreamOwner.switchAsWritten.enabledBy === undefined)
    return path.now === route.sidecar?.mode || (path.now === "cluster-ip" && hasServer) ? steps : undefined;
  const removal = writtenSwitchOf(resolved)?.command?.replace("kubectl ", "");
  return removal === undefined ? undefined : [...steps, removal];
}
