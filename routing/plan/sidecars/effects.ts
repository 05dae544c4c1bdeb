// What the sidecars in a controller's pods do for a route, and which sidecar would help where there is none.
import type { KnownRoute } from "../resolve.js";
import { getOrAdd, uniqueBy } from "../../../util/collections.js";
import type { ControllerProcess } from "../../discovery/controller-pods.js";
import type { ControllerInstance } from "../../discovery/instance.js";
import { identityOf, namespaceOf, type Pod, type Service } from "../../objects/objects.js";
import type { Reason, ReasonCode } from "../reasons.js";
import type { SidecarContext } from "./context.js";
import { eligibilityOf, filterRefusal, serviceAccountOf } from "./eligibility.js";
import { whyUnfiltered } from "./filtering.js";
import { ProxyRouteTable } from "./proxy-route-table.js";
import { FRONT, pauseOf, SIDECAR_LABEL, sidecarIn, type Mode } from "./modes.js";
import { podOf, workloadNameOf } from "./workloads.js";

/** Present when every pod of the controller has a sidecar. */
export interface SidecarEffect {
  mode: Mode;
  /** False while the pods are still starting. */
  isRunning: boolean;
  /** Why the sidecar leaves this route alone. */
  skip?: Reason;
}

type Subject = Pick<KnownRoute, "object" | "backend" | "instance" | "service">;

/** The refusals that no setting of nearhop's gets round. */
const RULES_OUT_PROXY: readonly ReasonCode[] = [
  "windows-pod",
  "host-network",
  "proxy-protocol",
  "source-allow-list",
];

export class SidecarEffects {
  private readonly unfiltered = new Map<Pod | undefined, Map<Service, Reason | undefined>>();
  private readonly routeTables = new Map<Pod | undefined, Map<string, ProxyRouteTable>>();
  private readonly samples = new Map<ControllerInstance, Pod[]>();
  private readonly proxyRefusals = new Map<ControllerProcess, Reason | undefined>();

  constructor(private readonly context: Omit<SidecarContext, "pod">) {}

  effectOn(route: Subject): SidecarEffect | undefined {
    const pods = this.sampleOf(route.instance);
    const sidecars = pods.flatMap((pod) => {
      const sidecar = sidecarIn(pod);
      return sidecar ? [{ pod, ...sidecar }] : [];
    });
    const [first] = sidecars;
    if (!first || sidecars.length < pods.length) return undefined;
    const [skip] = sidecars.flatMap(
      ({ pod, mode, front }) =>
        this.pausedSkip(pod) ??
        (mode === "filter" ? this.filterSkip(route, pod) : this.proxySkip(route, pod, front)) ??
        [],
    );
    return {
      mode: sidecars.every(({ mode }) => mode === "filter") ? "filter" : "proxy",
      isRunning: route.instance.runningPods.length > 0,
      skip,
    };
  }

  hasFilter(instance: ControllerInstance): boolean {
    return this.sampleOf(instance).some((pod) => sidecarIn(pod)?.mode === "filter");
  }

  /** For a route that the switch cannot serve: the sidecar that would, with the exact settings, or why none would. */
  recommendationFor(route: Subject): Reason {
    const { controller, processes } = route.instance;
    const process = processes.find(({ forwards }) => forwards);
    const pod = process?.workload.kind === "Pod" ? process.workload : undefined;
    const filterObstacle =
      controller.filter && ((process && filterRefusal(process)) ?? this.filterSkip(route, pod));
    if (controller.filter && !filterObstacle) {
      return {
        code: "filter-would-do",
        message: `The filter sidecar would do it exactly: ${setUp("filter", process)}.`,
      };
    }
    if (filterObstacle) {
      return {
        code: "no-sidecar-fits",
        message: `The filter sidecar would not help, because of ${filterObstacle.code}.`,
      };
    }
    return this.proxyRecommendationFor(route, process, pod);
  }

  private proxyRecommendationFor(route: Subject, process?: ControllerProcess, pod?: Pod): Reason {
    const { controller } = route.instance;
    const namespace = namespaceOf(route.object);
    const skip = (process && this.proxyRefusal(process)) ?? (pod && this.proxySkip(route, pod, ["*"]));
    if (skip)
      return {
        code: "no-sidecar-fits",
        message: `The filter does not support ${controller.id}. ${skip.message}`,
      };
    const message = `The proxy sidecar can serve it, if its host has only plain HTTP routes: ${setUp("proxy", process)}, and annotate the pods with ${FRONT}: ${namespace}.`;
    return { code: "proxy-would-do", message };
  }

  private proxyRefusal(process: ControllerProcess): Reason | undefined {
    return getOrAdd(this.proxyRefusals, process, () => {
      const pod = podOf(process.workload);
      const metadata = { ...pod.metadata, labels: { ...pod.metadata.labels, [SIDECAR_LABEL]: "proxy" } };
      const { refusal } = eligibilityOf({ ...pod, metadata }, { ...this.context, minor: Infinity });
      return refusal && RULES_OUT_PROXY.includes(refusal.code) ? refusal : undefined;
    });
  }

  /** One pod for each distinct sidecar set-up. Pods that are starting count while none runs, or the switch would flap. */
  private sampleOf(instance: ControllerInstance): Pod[] {
    return getOrAdd(this.samples, instance, () => {
      const starting = instance.processes.flatMap(({ workload, forwards }) =>
        forwards && workload.kind === "Pod" ? [workload] : [],
      );
      const pods = instance.runningPods.length > 0 ? instance.runningPods : starting;
      return uniqueBy(pods, (pod) => JSON.stringify(sidecarIn(pod)));
    });
  }

  private pausedSkip(pod: Pod): Reason | undefined {
    const pause = pauseOf(pod);
    if (!pause || !this.context.view.get("ConfigMap", pause.namespace, pause.name)) return undefined;
    return {
      code: "paused",
      message: `The sidecar stands aside while ConfigMap ${pause.namespace}/${pause.name} exists.`,
    };
  }

  private filterSkip({ service }: Subject, pod: Pod | undefined): Reason | undefined {
    const known = getOrAdd(this.unfiltered, pod, () => new Map<Service, Reason | undefined>());
    return getOrAdd(known, service.live, () => whyUnfiltered({ ...this.context, pod }, service.live));
  }

  private proxySkip({ object, backend }: Subject, pod: Pod, front: string[]): Reason | undefined {
    const known = getOrAdd(this.routeTables, pod, () => new Map<string, ProxyRouteTable>());
    const routeTable = getOrAdd(
      known,
      front.join(),
      () => new ProxyRouteTable({ ...this.context, pod }, front),
    );
    const why = routeTable.whyNotFronted(object, backend);
    return why === undefined
      ? undefined
      : { code: "proxy-skips", message: `The proxy sidecar leaves it to the controller: ${why}.` };
  }
}

function setUp(mode: Mode, process: ControllerProcess | undefined): string {
  const pod = process && podOf(process.workload);
  const account = pod ? serviceAccountOf(pod) : "NAMESPACE/ACCOUNT";
  const workload = process
    ? process.workload.kind === "Pod"
      ? workloadNameOf(process.workload)
      : identityOf(process.workload)
    : "the controller";
  return `set the chart value sidecar.serviceAccounts={${account}}, then the pod label ${SIDECAR_LABEL}: ${mode} on ${workload}`;
}
