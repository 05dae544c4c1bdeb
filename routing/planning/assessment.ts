// The facts about each route that do not depend on any other route.
import { getOrAdd } from "../collections.js";
import { switchSettingOf } from "../controllers/annotations.js";
import type { Controller, Hazard, RouteContext, SwitchSetting } from "../controllers/controller.js";
import { withoutOwnEdits } from "../edits.js";
import { hazardsOf } from "./hazards.js";
import { hintProblems } from "../topology/hints.js";
import type { Installation } from "../detection/installation.js";
import { localityOf, type Locality } from "../topology/locality.js";
import { DISTRIBUTION_FIELD } from "../last-applied.js";
import { whyUnwritable } from "../mark.js";
import { namespaceOf, type Service } from "../objects.js";
import { acceptanceOf, policyFor, type Policy, type PolicyChoice } from "../policy.js";
import type { Reason } from "../reasons.js";
import { backendsOf, type Backend, type RouteObject } from "../routes.js";
import { Coverage, type Cover } from "../sidecars/coverage.js";
import type { Survey } from "../detection/survey.js";
import type { Distribution } from "../topology/topology-keys.js";
import type { ClusterView } from "../view.js";

export interface PlanOptions {
  defaultPolicy: Policy;
  /** The trafficDistribution values that the cluster accepts. */
  distributions: readonly Distribution[];
  /** Whether nearhop may start to manage this object unasked. By default it may. */
  isAdopted?: (object: RouteObject) => boolean;
}

export interface ServiceFacts {
  stored: Service;
  /** Without nearhop's edits. */
  written: Service;
  locality: Locality;
  hintProblems: Reason[];
}

/** Whether a route is told to dial the Service. */
export interface SwitchState {
  setting?: SwitchSetting;
  /** The annotation or setting that turns it on; undefined when it is off. */
  cause?: string;
}

interface RouteBase {
  object: RouteObject;
  backend: Backend;
}

/** A route whose controller or Service cannot be found. */
export interface UnknownRoute extends RouteBase {
  installation?: Installation;
  unknown: Reason[];
  /** Only on the stand-ins that `rivalRoutesOf` makes. */
  context?: RouteContext;
}

export interface KnownRoute extends RouteBase {
  installation: Installation;
  unknown?: undefined;
  service: ServiceFacts;
  /** Without nearhop's edits, under the controller's first set-up. */
  context: RouteContext;
  policy: PolicyChoice;
  /** Those not accepted. */
  hazards: Hazard[];
  /** The switch as the objects' owners left it, and as it is stored. */
  written: SwitchState;
  stored: SwitchState;
  /** The setting that takes it to the ClusterIP whatever its upstream does. */
  shortcut?: string;
  /** Why the controller's switch cannot work here. */
  obstacle?: string;
  /** True where the controller's own routing does it all; a sentence where that falls short. */
  native: boolean | string;
  cover?: Cover;
  /** Some pod of its controller has the filter, if not yet all. */
  hasFilter: boolean;
  notes: Reason[];
}

export type Route = KnownRoute | UnknownRoute;

export class Assessor {
  readonly coverage: Coverage;
  private readonly services = new Map<Service, ServiceFacts>();

  constructor(
    readonly view: ClusterView,
    readonly survey: Survey,
    readonly options: PlanOptions,
  ) {
    this.coverage = new Coverage({ view, survey, defaultPolicy: options.defaultPolicy });
  }

  factsOf(stored: Service): ServiceFacts {
    return getOrAdd(this.services, stored, () => {
      const written = withoutOwnEdits(stored);
      const slices = [...this.view.slicesOf(namespaceOf(stored), stored.metadata.name)];
      // A field that will not be written may not be counted on.
      const unwritable = whyUnwritable(stored, DISTRIBUTION_FIELD);
      const locality = localityOf(written, slices, unwritable ? [] : this.options.distributions);
      if (unwritable && !locality.isExact) locality.notes.push(unwritable);
      return { stored, written, locality, hintProblems: hintProblems(locality, slices) };
    });
  }

  policyOf(service: Service, object?: RouteObject): PolicyChoice {
    return policyFor(this.view, object ? [object, service] : [service], this.options.defaultPolicy);
  }

  routesOf(object: RouteObject): Route[] {
    const written = asWritten(object);
    const { installation, failure } = this.survey.servingOf(written);
    return backendsOf(object).map((backend): Route => {
      const message = this.survey.whyNotGranted(object, backend);
      if (message !== undefined) {
        return { object, backend, unknown: [{ code: "reference-not-granted", message }] };
      }
      const service = this.view.get("Service", backend.namespace, backend.service);
      if (installation && service)
        return this.assess({ object, backend, installation }, written, this.factsOf(service));
      const missing: Reason = {
        code: "service-missing",
        message: `Service ${backend.namespace}/${backend.service} was not found.`,
      };
      return {
        object,
        backend,
        installation,
        unknown: [...(failure ? [failure] : []), ...(service ? [] : [missing])],
      };
    });
  }

  /** For an object that several controllers serve, its routes as each of them has them. */
  rivalRoutesOf(object: RouteObject): UnknownRoute[] {
    const { failure, rivals } = this.survey.servingOf(asWritten(object));
    if (!failure) return [];
    const { view } = this;
    return rivals.flatMap((installation) =>
      backendsOf(object)
        .filter((backend) => this.survey.isGranted(object, backend))
        .map((backend) => {
          const service = view.get("Service", backend.namespace, backend.service);
          const context = service && { object, backend, service, settings: installation.settings[0], view };
          return { object, backend, installation, unknown: [failure], context };
        }),
    );
  }

  private assess(
    { object, backend, installation }: RouteBase & { installation: Installation },
    writtenObject: RouteObject,
    service: ServiceFacts,
  ): KnownRoute {
    const { controller, settings } = installation;
    const context = {
      object: writtenObject,
      backend,
      service: service.written,
      settings: settings[0],
      view: this.view,
    };
    const contexts = settings.map((each) => ({ ...context, settings: each }));
    const written = switchStateOf(controller, contexts);
    const isUnedited = writtenObject === object && service.written === service.stored;
    const accepted = acceptanceOf([object, service.stored]);
    const native = contexts.map((each) => controller.nativeRouting?.(each, service.locality) ?? false);
    return {
      object,
      backend,
      installation,
      service,
      context,
      policy: this.policyOf(service.stored, object),
      hazards: hazardsOf(controller, contexts).filter(({ code }) => !accepted.codes.includes(code)),
      written,
      stored: isUnedited
        ? written
        : switchStateOf(
            controller,
            contexts.map((each) => ({ ...each, object, service: service.stored })),
          ),
      shortcut: contexts.every((each) => controller.skipsUpstream?.(each))
        ? controller.skipsUpstream?.(context)
        : undefined,
      obstacle: controller.switch?.obstacle?.(context),
      native: native.find((result) => result !== true) ?? true,
      cover: this.coverage.coverOf({ object, backend, installation, service }),
      hasFilter: this.coverage.hasFilter(installation),
      notes: accepted.notes,
    };
  }
}

/** During a rollout it counts as on only once it is on in every set-up. */
function switchStateOf(controller: Controller, contexts: RouteContext[]): SwitchState {
  const states = contexts.map((route): SwitchState => {
    const setting = switchSettingOf(controller, route);
    if (controller.switch?.obstacle?.(route) !== undefined) return { setting };
    if (setting?.state === "on") return { setting, cause: setting.key };
    if (setting && !controller.switch?.defaultWins) return { setting };
    const cause = controller.dialsService?.(route);
    return cause === undefined ? { setting } : { cause };
  });
  return states.find(({ cause }) => cause === undefined) ?? states[0] ?? {};
}

function asWritten(object: RouteObject): RouteObject {
  return object.kind === "Ingress" ? withoutOwnEdits(object) : object;
}
