// The facts of one route, which the plan and the sidecars all go by. They depend on no endpoint and on no setting of
// the install, and on no other route but those that it inherits from. So they are kept until `affectedBy` says otherwise.
import type { ClusterView } from "../cluster/view.js";
import { switchOffReason, switchSettingOf } from "../controllers/annotations.js";
import type { Controller, Hazard, RouteContext, Switch, SwitchSetting } from "../controllers/controller.js";
import type { DiscoveredCluster } from "../discovery/discovery.js";
import type { ControllerInstance } from "../discovery/instance.js";
import { identityOf, objectKeyOf, type Service } from "../objects/objects.js";
import type { Reason } from "../objects/reasons.js";
import { backendsOf, type RouteObject } from "../routes/index.js";
import type { Backend } from "../routes/route-kind.js";
import { withoutOwnEdits, type IngressOrService } from "./edit.js";
import { dnsRemarks, hazardsOf, serviceHazards } from "./hazards.js";
import { ownSwitchOn, whyUnwritable, type OwnSwitch } from "./mark.js";
import { afterAcceptance, annotatedPolicyIn, type PolicyChoice } from "./policy.js";

export interface RouteFacts {
  object: RouteObject;
  identity: string;
  backend: Backend;
  /** Without a grant, a route has no say in another namespace's Service. */
  isGranted: boolean;
  instance?: ControllerInstance;
  /** Why it cannot be judged: its controller or its Service was not found, or it has no grant. */
  unknown?: Reason[];
  /** Where it is unknown which controller serves it, the route as each would have it. Their switches all reach it. */
  rivals?: RouteFacts[];
  /** Without nearhop's edits, under each of its controller's set-ups. Empty without a controller or a Service. */
  contexts: RouteContext[];
  annotatedPolicy?: PolicyChoice;
  /** The hazards that nearhop.dev/accept does not name. Without a controller, those that hold under any. */
  hazards: Hazard[];
  notes: Reason[];
  /** The switch as the objects' owners left it, and as it is stored. */
  switchAsWritten: SwitchState;
  switchAsStored: SwitchState;
  /** Set where an owner has turned the switch off, in any set-up. */
  switchedOff?: Reason;
  /** Where nearhop would write the switch. */
  switchPlace?: SwitchPlace;
  /** Equal for the routes for which the controller builds one upstream. */
  upstream?: string;
  /** The setting that takes it to the ClusterIP whatever its upstream does. */
  passthrough?: string;
  /** Why the controller's switch cannot work here. */
  obstacle?: string;
  /** The object whose switch it obeys instead. */
  leader?: RouteObject;
}

export interface SwitchPlace {
  object: IngressOrService;
  key: string;
  /** nearhop's own switch as it is stored there. */
  own: OwnSwitch;
  unwritable?: Reason;
}

/** Whether a route is told to dial the Service. */
export interface SwitchState {
  setting?: SwitchSetting;
  /** The annotation or setting that turns it on; undefined when it is off. */
  enabledBy?: string;
}

/** Controllers that serve an object side by side each have a route of their own, with the very same `backend`. */
export function routeFactsOf(object: RouteObject, view: DiscoveredCluster): RouteFacts[] {
  const written = object.kind === "Ingress" ? withoutOwnEdits(object) : object;
  const { instance, failure, candidates = [] } = view.discovery.controllerFor(written);
  return backendsOf(object, view).flatMap((backend) => {
    const refusal = view.discovery.whyNotGranted(object, backend);
    const service =
      refusal === undefined ? view.get("Service", backend.namespace, backend.service) : undefined;
    const under = (each: ControllerInstance | undefined, unknown?: Reason[]): RouteFacts =>
      factsOf(
        { object, backend, instance: each, unknown, isGranted: refusal === undefined },
        written,
        service,
        view,
      );
    if (refusal !== undefined) return under(undefined, [{ code: "reference-not-granted", message: refusal }]);
    const missing: Reason = {
      code: "service-missing",
      message: `Service ${backend.namespace}/${backend.service} was not found.`,
    };
    if (instance) return under(instance, service ? undefined : [missing]);
    if (!failure) return candidates.map((each) => under(each, service ? undefined : [missing]));
    const unknown = service ? [failure] : [failure, missing];
    return { ...under(undefined, unknown), rivals: candidates.map((each) => under(each, unknown)) };
  });
}

export function contextsUnder(
  instance: ControllerInstance,
  { object, backend, service, view }: Omit<RouteContext, "settings" | "instance">,
): RouteContext[] {
  return instance.settings.map((settings) => ({ object, backend, service, view, settings, instance }));
}

/** `written` is the object without nearhop's edits. */
function factsOf(
  {
    object,
    backend,
    instance,
    unknown,
    isGranted,
  }: Pick<RouteFacts, "object" | "backend" | "instance" | "unknown" | "isGranted">,
  written: RouteObject,
  service: Service | undefined,
  view: ClusterView,
): RouteFacts {
  const facts: RouteFacts = {
    object,
    identity: identityOf(object),
    backend,
    isGranted,
    instance,
    unknown,
    contexts: [],
    annotatedPolicy: service && annotatedPolicyIn(view, service, object),
    hazards: [],
    notes: [],
    switchAsWritten: {},
    switchAsStored: {},
  };
  if (!service) return facts;
  const route = { object: written, backend, service: withoutOwnEdits(service), view };
  const contexts = (facts.contexts = instance ? contextsUnder(instance, route) : []);
  const [context] = contexts;
  Object.assign(
    facts,
    afterAcceptance(instance ? hazardsOf(instance.controller, contexts) : serviceHazards(route), [
      object,
      service,
    ]),
  );
  if (!instance || !context) return facts;
  const { controller } = instance;
  facts.notes.push(...dnsRemarks(controller, context));
  facts.switchAsWritten = facts.switchAsStored = switchStateOf(controller, contexts);
  if (written !== object || route.service !== service)
    facts.switchAsStored = switchStateOf(
      controller,
      contextsUnder(instance, { object, backend, service, view }),
    );
  const off = contexts.map((each) => switchSettingOf(controller, each)).find((each) => each?.state === "off");
  facts.switchedOff = off && switchOffReason(off);
  facts.passthrough = contexts.every((each) => controller.skipsUpstream?.(each))
    ? controller.skipsUpstream?.(context)
    : undefined;
  return controller.switch
    ? Object.assign(facts, switchFactsOf(controller.switch, context, object, service))
    : facts;
}

function switchFactsOf(
  own: Switch,
  context: RouteContext,
  route: RouteObject,
  service: Service,
): Pick<RouteFacts, "switchPlace" | "upstream" | "obstacle" | "leader"> {
  const object = own.on === "Ingress" && route.kind === "Ingress" ? route : service;
  const key = own.key(context.settings);
  return {
    switchPlace: { object, key, own: ownSwitchOn(object, key), unwritable: whyUnwritable(object, key) },
    upstream:
      own.upstream && `upstream ${context.instance.key} ${objectKeyOf(service)}:${own.upstream.key(context)}`,
    obstacle: own.obstacle?.(context),
    leader: own.leaderOf?.(context),
  };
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
