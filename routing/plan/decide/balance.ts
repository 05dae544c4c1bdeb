// What a Service's locality comes to with the pods where they are: too much load on one pod, or no gain.
import { getOrAdd } from "../../../util/collections.js";
import type { ClusterView } from "../../cluster/view.js";
import type { ControllerInstance } from "../../discovery/instance.js";
import type { PodLayout } from "../../facts/pod-layout.js";
import type { ServiceFacts } from "../../facts/service.js";
import { identityOf } from "../../objects/objects.js";
import type { Reason } from "../../objects/reasons.js";
import { isReady } from "../../objects/services.js";
import type { Backend } from "../../routes/route-kind.js";
import {
  uncappedChooser,
  withHints,
  type Chooser,
  type ServiceEndpoint,
} from "../../topology/endpoint-choice.js";
import { asksForZoneAlone, OVERLOAD_FACTOR } from "../../topology/load-cap/max-load.js";
import { ROUNDING } from "../../topology/load-cap/seating.js";
import { spreadOf } from "../../topology/spread.js";

/** For one controller and one port. Each answer is worked out at first use, since few plans ask. */
export class Balance {
  private readonly reasons = new Map<"overload" | "gainlessness", Reason | undefined>();
  private ready?: ServiceEndpoint[];

  constructor(
    private readonly service: ServiceFacts,
    private readonly route: { instance: ControllerInstance; backend: Backend; view: ClusterView },
    private readonly layout: PodLayout,
  ) {}

  get overload(): Reason | undefined {
    return getOrAdd(this.reasons, "overload", () => {
      if (!asksForZoneAlone(this.service.written)) return undefined;
      const { busiestPod } = spreadOf(
        this.layout.sourcesOf(this.route.instance, "zone"),
        this.askedChooser(),
      );
      const factor = busiestPod * this.backends.length;
      if (factor <= OVERLOAD_FACTOR + ROUNDING) return undefined;
      const message = `Kept in their zone, the requests to ${identityOf(this.service.stored)} would give one pod ${Number(factor.toFixed(2))} times the average.`;
      return { code: "overload", message };
    });
  }

  /** Set where every controller pod would go on using every backend, and no autoscaler is there to change that. */
  get gainlessness(): Reason | undefined {
    return getOrAdd(this.reasons, "gainlessness", () => {
      const why = this.whyAllAreNear();
      if (why === undefined || this.layout.rangeOf(this.service.stored)) return undefined;
      return {
        code: "nothing-to-gain",
        message: `${identityOf(this.service.stored)} ${why}, so no request could stay nearer.`,
      };
    });
  }

  /** Known to have no ready pod, which a Service that is only being created is not. */
  get isEmpty(): boolean {
    const { view, backend } = this.route;
    return this.backends.length === 0 && [...view.slicesOf(backend.namespace, backend.service)].length > 0;
  }

  /** For each set of controller pods that choose alike, the ready endpoints that they would keep to. */
  nearTiers(): ServiceEndpoint[][] {
    const choose = this.askedChooser();
    return [...new Set(this.layout.sourcesOf(this.route.instance, "node").map(({ pod }) => choose(pod)))];
  }

  askedChooser(backends = this.backends): Chooser {
    const { view } = this.route;
    // A field that is being written has no hints yet.
    const hinted = withHints(view, backends, this.service.locality.distribution);
    return uncappedChooser({ path: "asked" }, this.service.withKeys, hinted, view);
  }

  private get backends(): ServiceEndpoint[] {
    const { stored, locality } = this.service;
    return (this.ready ??= this.layout
      .endpointsOf(stored, this.route.backend, locality.distribution)
      .filter(({ endpoint }) => isReady(endpoint)));
  }

  private whyAllAreNear(): string | undefined {
    const { service, layout, backends } = this;
    const { instance } = this.route;
    if (backends.length === 0 ? layout.hasOneReplica(service.stored) : backends.length === 1)
      return "has one pod and no autoscaler";
    // Hints that are missing are a fault to report, and no sign that the pods are equally near.
    if (backends.length === 0 || service.hintProblems.length > 0) return undefined;
    const tiers = this.nearTiers();
    return tiers.length > 0 && tiers.every(({ length }) => length === backends.length)
      ? `has no autoscaler, and its pods are all equally near to ${instance.controller.id}`
      : undefined;
  }
}
