// Joins each route's kept facts with what changes from plan to plan: the install's settings, the endpoints and the sidecars.
import { getOrAdd } from "../../../util/collections.js";
import type { RouteContext } from "../../controllers/controller.js";
import type { ControllerInstance } from "../../discovery/instance.js";
import type { ClusterFacts } from "../../facts/cluster.js";
import type { IngressOrService } from "../../facts/edit.js";
import { ownSwitchOn, type OwnSwitch } from "../../facts/mark.js";
import { PodLayout } from "../../facts/pod-layout.js";
import { accepts, policyUnder, type Pause, type Policy, type PolicyChoice } from "../../facts/policy.js";
import type { RouteFacts } from "../../facts/route.js";
import { serviceFactsOf, serviceProxyFor, type ServiceFacts } from "../../facts/service.js";
import type { Service } from "../../objects/objects.js";
import type { Reason } from "../../objects/reasons.js";
import type { RouteObject } from "../../routes/index.js";
import type { ServiceProxyBehaviour } from "../../service-proxy/behaviour.js";
import { ControllerSidecars, type SidecarEffect } from "../../sidecars/effects.js";
import type { InstallFacts } from "../../sidecars/injection/eligibility.js";
import { sidecarCapOf, type SidecarContext } from "../../sidecars/input.js";
import type { LoadCap } from "../../topology/load-cap/max-load.js";
import type { Distribution } from "../../topology/locality.js";
import { Balance } from "./balance.js";

/** What the leader has seen of a Service's pods. */
export interface ServiceCondition {
  /** Set while a pod is unwell, and for a while after. The message is a clause that names the pod. */
  ailment?: { cause: "unready" | "silent"; message: string };
  /** Its pods, or a controller's, came or went a moment ago. */
  isChanging: boolean;
}

/** The install's settings. With the cluster's objects, they are the whole input of a plan. */
export interface PlanOptions extends Pause {
  defaultPolicy: Policy;
  /** The trafficDistribution values that the cluster accepts. */
  distributions: readonly Distribution[];
  /** The x of Kubernetes 1.x. By default the newest. */
  minor?: number;
  /** Route objects that are older than this are only audited, unless they ask. Unset, nearhop may manage them all. */
  adoptsFrom?: string;
  /** Those that it may manage whatever their age. */
  isAdopted?: (object: RouteObject) => boolean;
  /** Nothing in these is edited. */
  excludedNamespaces?: readonly string[];
  /** The controllers' `sources` that the server may not read, and those that it has yet to. */
  refusedSettings?: readonly string[];
  pendingSettings?: readonly string[];
  /** Whether a server runs, and so guards nearhop's switches. */
  hasServer?: boolean;
  injection?: InstallFacts;
  /** Only the leader has this. Undefined for a Service that it has yet to look at. */
  conditionOf?: (service: Service) => ServiceCondition | undefined;
  /** The stored version of an object that is being replaced. */
  storedVersionOf?: (object: IngressOrService) => IngressOrService | undefined;
}

/** A route whose controller or Service cannot be found. */
export interface UnknownRoute extends RouteFacts {
  unknown: Reason[];
}

/** What is the same for all the routes from one controller to one port of a Service. */
interface RouteTarget {
  service: ServiceFacts;
  /** What the service proxy does with the Service as it is stored, and as it is planned. */
  serviceProxy: Record<"now" | "planned", ServiceProxyBehaviour>;
  sidecars: ControllerSidecars;
  /** The Service's own cap, or else the default one where a sidecar is there or expected to keep it. */
  cap?: LoadCap;
  balance: Balance;
}

export interface KnownRoute extends RouteFacts, RouteTarget {
  instance: ControllerInstance;
  unknown?: undefined;
  /** Without nearhop's edits, under the controller's first set-up. */
  context: RouteContext;
  policy: PolicyChoice;
  /** True where the controller's own routing does it all; a reason where that falls short, fails or is overridden. */
  native: boolean | Reason;
  sidecar?: SidecarEffect;
  layout: PodLayout;
}

export type Route = KnownRoute | UnknownRoute;

/** It remembers its answers, so it serves one plan. */
export class RouteReader {
  private readonly layout: PodLayout;
  private readonly services = new Map<Service, ServiceFacts>();
  private readonly controllers = new Map<
    ControllerInstance,
    { sidecars: ControllerSidecars; targets: Map<string, RouteTarget> }
  >();
  private readonly context: SidecarContext;

  constructor(
    readonly view: ClusterFacts,
    readonly options: PlanOptions,
  ) {
    this.layout = new PodLayout(view);
    this.context = { view, defaultPolicy: options.defaultPolicy };
  }

  factsOf(service: Service): ServiceFacts {
    return getOrAdd(this.services, service, () =>
      serviceFactsOf(service, this.view, this.options.distributions),
    );
  }

  routeOf(facts: RouteFacts): Route {
    const { instance, contexts, unknown } = facts;
    const [context] = contexts;
    if (unknown || !instance || !context) return { ...facts, unknown: unknown ?? [] };
    const { service, serviceProxy, sidecars, cap, balance } = this.targetOf(instance, context);
    const { danger } = serviceProxy.planned;
    const policy = yieldingToCap(policyUnder(this.options.defaultPolicy, facts.annotatedPolicy), service);
    // Field by field, since a spread gives each of thousands of routes a shape of its own, which is ten times slower.
    return {
      object: facts.object,
      identity: facts.identity,
      backend: facts.backend,
      isGranted: facts.isGranted,
      contexts: facts.contexts,
      annotatedPolicy: facts.annotatedPolicy,
      notes: facts.notes,
      switchAsWritten: facts.switchAsWritten,
      switchAsStored: facts.switchAsStored,
      switchedOff: facts.switchedOff,
      switchPlace: facts.switchPlace,
      upstream: facts.upstream,
      passthrough: facts.passthrough,
      obstacle: facts.obstacle,
      leader: facts.leader,
      service,
      serviceProxy,
      sidecars,
      cap,
      balance,
      layout: this.layout,
      instance,
      context,
      policy,
      hazards: danger ? [...facts.hazards, danger] : facts.hazards,
      native: worstOf(
        contexts.map((each) => instance.controller.nativeRouting?.(each, service.locality) ?? false),
      ),
      sidecar: sidecars.effectOn(facts, service, policy.policy),
    };
  }

  private targetOf(instance: ControllerInstance, context: RouteContext): RouteTarget {
    const { view, layout } = this;
    const { backend } = context;
    const { sidecars, targets } = getOrAdd(this.controllers, instance, () => ({
      sidecars: new ControllerSidecars(instance, this.context, this.options.injection),
      targets: new Map<string, RouteTarget>(),
    }));
    return getOrAdd(targets, `${backend.namespace}/${backend.service}:${backend.port}`, () => {
      const facts = this.factsOf(view.get("Service", backend.namespace, backend.service) ?? context.service);
      // To one controller, a Service that asks nothing of Kubernetes may still ask for locality in that controller's words.
      const own =
        facts.locality.request === undefined ? instance.controller.ownRequest?.(context) : undefined;
      const service = own ? { ...facts, locality: { ...facts.locality, ...own } } : facts;
      return {
        service,
        serviceProxy: serviceProxyFor(instance, service, view.discovery.serviceProxies),
        sidecars,
        cap: sidecars.isExpected ? sidecarCapOf(this.context, service.written) : service.loadCap,
        balance: new Balance(service, { instance, backend, view }, layout),
      };
    });
  }
}

/** nearhop's own switch as it is stored. */
export function storedSwitchOf(
  { switchPlace }: RouteFacts,
  { storedVersionOf }: Pick<PlanOptions, "storedVersionOf"> = {},
): OwnSwitch {
  const replaced = switchPlace && storedVersionOf?.(switchPlace.object);
  return replaced ? ownSwitchOn(replaced, switchPlace.key) : switchPlace?.own;
}

export function acceptsOverload({ object, service }: KnownRoute): boolean {
  return accepts([object, service.stored], "overload");
}

export function overloadOf(route: KnownRoute): Reason | undefined {
  return route.balance.overload && !acceptsOverload(route) ? route.balance.overload : undefined;
}

/** `always` asks for the ClusterIP, which cannot keep a cap. */
function yieldingToCap(choice: PolicyChoice, { loadCap }: ServiceFacts): PolicyChoice {
  return loadCap && choice.policy === "always" ? { ...choice, policy: "auto" } : choice;
}

/** What the controller's own routing comes to, over all its set-ups. */
function worstOf(results: (boolean | string | Reason)[]): boolean | Reason {
  const shortfalls = results.flatMap((result): Reason[] => {
    if (typeof result === "boolean") return [];
    return [typeof result === "string" ? { code: "native-routing-partial", message: result } : result];
  });
  const failure = shortfalls.find(({ code }) => code === "native-routing-fails");
  return failure ?? shortfalls[0] ?? !results.includes(false);
}
