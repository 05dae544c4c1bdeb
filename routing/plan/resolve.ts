// The facts about each route that do not depend on any other route.
import { getOrAdd } from "../../util/collections.js";
import { switchSettingOf } from "../controllers/annotations.js";
import type { Controller, Hazard, RouteContext, SwitchSetting } from "../controllers/controller.js";
import { dnsRemarks } from "./cluster-dns.js";
import { withoutOwnEdits, type IngressOrService } from "./edits.js";
import { withOwnRequest } from "../policies/own-request.js";
import { hazardsOf } from "./hazards.js";
import type { ControllerInstance } from "../discovery/instance.js";
import type { Conduct } from "../topology/proxy-conduct.js";
import { ServiceReader, type KubernetesRelease, type ServiceFacts } from "./service-facts.js";
import { dialsClusterIp, unmetAsksIn } from "./sidecars/proxy-dialling.js";
import type { Service } from "../objects/objects.js";
import { afterAcceptance, policyIn, type Policy, type PolicyChoice } from "./policy.js";
import type { Reason } from "./reasons.js";
import { backendsOf, type Backend, type RouteObject } from "../routes/index.js";
import { SidecarEffects, type SidecarEffect } from "./sidecars/effects.js";
import type { ControllerDiscovery } from "../discovery/controller-discovery.js";
import type { LoadCap } from "../topology/load-cap/max-load.js";
import { PodLayout } from "./pod-layout.js";
import type { InstallFacts } from "./sidecars/eligibility.js";
import type { Pause } from "./pause.js";
import type { ClusterView } from "../objects/view.js";

/** What the leader has seen of a Service's pods. */
export interface ServiceCondition {
  /** Set while a pod is unwell, and for a while after. The message is a clause that names the pod. */
  ailment?: { cause: "unready" | "silent"; message: string };
  /** Its pods, or a controller's, came or went a moment ago. */
  isChanging: boolean;
}

/** The install's settings. With the cluster's objects, they are the whole input of a plan. */
export interface PlanOptions extends Pause, KubernetesRelease {
  defaultPolicy: Policy;
  /** Whether nearhop may start to manage this object unasked. By default it may. */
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

/** Whether a route is told to dial the Service. */
export interface SwitchState {
  setting?: SwitchSetting;
  /** The annotation or setting that turns it on; undefined when it is off. */
  enabledBy?: string;
}

interface RouteBase {
  object: RouteObject;
  backend: Backend;
}

/** A route whose controller or Service cannot be found. */
export interface UnknownRoute extends RouteBase {
  instance?: ControllerInstance;
  unknown: Reason[];
  /** Only on the stand-ins that `contestedRoutesOf` makes. */
  context?: RouteContext;
}

export interface KnownRoute extends RouteBase {
  instance: ControllerInstance;
  unknown?: undefined;
  service: ServiceFacts;
  /** Without nearhop's edits, under the controller's first set-up. */
  context: RouteContext;
  policy: PolicyChoice;
  /** The hazards that nearhop.dev/accept does not name. */
  hazards: Hazard[];
  /** The switch as the objects' owners left it, and as it is stored. */
  desired: SwitchState;
  live: SwitchState;
  /** The setting that takes it to the ClusterIP whatever its upstream does. */
  passthrough?: string;
  /** Why the controller's switch cannot work here. */
  obstacle?: string;
  /** True where the controller's own routing does it all; a reason where that falls short, fails or is overridden. */
  native: boolean | Reason;
  /** What the service proxy does with the Service as it is stored, and as it is planned. */
  serviceProxy: Record<"now" | "planned", Conduct>;
  sidecar?: SidecarEffect;
  /** A proxy sidecar hands its requests to the ClusterIP. */
  isFrontedByClusterIp: boolean;
  /** Some pod of its controller has the filter, if not yet all. */
  hasFilter: boolean;
  /** Its controller is listed or labelled for a sidecar, or still has one in some pod. */
  expectsSidecar: boolean;
  /** The Service's own cap, or else the default one where a sidecar is there or expected to keep it. */
  cap?: LoadCap;
  layout: PodLayout;
  notes: Reason[];
}

export type Route = KnownRoute | UnknownRoute;

export class RouteResolver {
  private readonly sidecarEffects: SidecarEffects;
  private readonly reader: ServiceReader;
  private readonly layout: PodLayout;
  private readonly services = new Map<Service, ServiceFacts>();

  constructor(
    private readonly view: ClusterView,
    private readonly discovery: ControllerDiscovery,
    private readonly options: PlanOptions,
  ) {
    this.reader = new ServiceReader(view, discovery, options);
    this.sidecarEffects = new SidecarEffects(
      { view, discovery, defaultPolicy: options.defaultPolicy },
      options.injection,
    );
    this.layout = new PodLayout(view);
  }

  factsOf(live: Service): ServiceFacts {
    return getOrAdd(this.services, live, () => this.reader.factsOf(live));
  }

  policyOf(service: Service, object?: RouteObject): PolicyChoice {
    return policyIn({ view: this.view, defaultPolicy: this.options.defaultPolicy }, service, object);
  }

  routesOf(object: RouteObject): Route[] {
    const desired = asWritten(object);
    const { instance, failure } = this.discovery.controllerFor(desired);
    return backendsOf(object, this.view).map((backend): Route => {
      const message = this.discovery.whyNotGranted(object, backend);
      if (message !== undefined) {
        return { object, backend, unknown: [{ code: "reference-not-granted", message }] };
      }
      const service = this.view.get("Service", backend.namespace, backend.service);
      if (instance && service) {
        const facts = withOwnRequest(this.factsOf(service), instance, this.view);
        return this.resolve({ object, backend, instance }, desired, facts);
      }
      const missing: Reason = {
        code: "service-missing",
        message: `Service ${backend.namespace}/${backend.service} was not found.`,
      };
      return {
        object,
        backend,
        instance,
        unknown: [...(failure ? [failure] : []), ...(service ? [] : [missing])],
      };
    });
  }

  /** For an object that several controllers serve, its routes as each of them has them. */
  contestedRoutesOf(object: RouteObject): UnknownRoute[] {
    const { failure, candidates } = this.discovery.controllerFor(asWritten(object));
    if (!failure) return [];
    const { view } = this;
    return candidates.flatMap((instance) =>
      backendsOf(object, this.view)
        .filter((backend) => this.discovery.isGranted(object, backend))
        .map((backend) => {
          const service = view.get("Service", backend.namespace, backend.service);
          const context = service && { object, backend, service, settings: instance.settings[0], view };
          return { object, backend, instance, unknown: [failure], context };
        }),
    );
  }

  private resolve(
    { object, backend, instance }: RouteBase & { instance: ControllerInstance },
    desiredObject: RouteObject,
    service: ServiceFacts,
  ): KnownRoute {
    const { controller, settings } = instance;
    const context = {
      object: desiredObject,
      backend,
      service: service.desired,
      settings: settings[0],
      view: this.view,
      instance,
    };
    const contexts = settings.map((each) => ({ ...context, settings: each }));
    const desired = switchStateOf(controller, contexts);
    const isUnedited = desiredObject === object && service.desired === service.asking;
    const native = contexts.map((each) => controller.nativeRouting?.(each, service.locality) ?? false);
    const serviceProxy = this.reader.conductFor(instance, service);
    const { danger } = serviceProxy.planned;
    const { hazards, notes } = afterAcceptance(hazardsOf(controller, contexts), [object, service.live]);
    const policy = yieldingToCap(this.policyOf(service.live, object), service);
    const sidecar = this.sidecarEffects.effectOn(
      { object, backend, instance, service: service.live },
      service.loadCap,
    );
    const expectsSidecar = this.sidecarEffects.isExpected(instance);
    return {
      object,
      backend,
      instance,
      service,
      context,
      policy,
      hazards: danger ? [...hazards, danger] : hazards,
      desired,
      live: isUnedited
        ? desired
        : switchStateOf(
            controller,
            contexts.map((each) => ({ ...each, object, service: service.live })),
          ),
      passthrough: contexts.every((each) => controller.skipsUpstream?.(each))
        ? controller.skipsUpstream?.(context)
        : undefined,
      obstacle: controller.switch?.obstacle?.(context),
      native: worstOf(native),
      serviceProxy,
      sidecar,
      isFrontedByClusterIp:
        sidecar?.mode === "proxy" &&
        !sidecar.skip &&
        !service.loadCap &&
        instance.runningPods.some((pod) =>
          dialsClusterIp(service.live, service.liveLocality, policy.policy, unmetAsksIn(pod)),
        ),
      hasFilter: this.sidecarEffects.hasFilter(instance),
      expectsSidecar,
      cap: expectsSidecar ? this.sidecarEffects.capOf(service.desired) : service.loadCap,
      layout: this.layout,
      notes: [...notes, ...dnsRemarks(controller, context)],
    };
  }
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

/** During a rollout it counts as on only once it is on in every set-up. */
function switchStateOf(controller: Controller, contexts: RouteContext[]): SwitchState {
  const states = contexts.map((route): SwitchState => {
    const setting = switchSettingOf(controller, route);
    if (controller.switch?.obstacle?.(route) !== undefined) return { setting };
    if (setting?.state === "on") return { setting, enabledBy: setting.key };
    if (setting && !controller.switch?.defaultWins) return { setting };
    const enabledBy = controller.dialsService?.(route);
    return enabledBy === undefined ? { setting } : { enabledBy };
  });
  return states.find(({ enabledBy }) => enabledBy === undefined) ?? states[0] ?? {};
}

function asWritten(object: RouteObject): RouteObject {
  return object.kind === "Ingress" ? withoutOwnEdits(object) : object;
}
