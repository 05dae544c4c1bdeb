// What the sidecars in a controller's pods do for a route, and which sidecar would help where there is none.
import type { KnownRoute } from "../planning/assessment.js";
import { getOrAdd, uniqueBy } from "../collections.js";
import type { ControllerProcess } from "../detection/controller-pods.js";
import type { Installation } from "../detection/installation.js";
import { identityOf, namespaceOf, type Pod, type Service } from "../objects.js";
import type { Reason, ReasonCode } from "../reasons.js";
import type { SidecarContext } from "./context.js";
import { eligibilityOf, filterRefusal, serviceAccountOf } from "./eligibility.js";
import { whyUnfiltered } from "./filtering.js";
import { Fronting } from "./fronting.js";
import { FRONT, pauseOf, SIDECAR_LABEL, sidecarIn, type Mode } from "./modes.js";
import { podOf, workloadNameOf } from "./workloads.js";

/** Present when every pod of the controller has a sidecar. */
export interface Cover {
  mode: Mode;
  /** False while the pods are still starting. */
  isRunning: boolean;
  /** Why the sidecar leaves this route alone. */
  skip?: Reason;
}

type Subject = Pick<KnownRoute, "object" | "backend" | "installation" | "service">;

/** The refusals that no setting of nearhop's gets round. */
const RULES_OUT_PROXY: readonly ReasonCode[] = [
  "windows-pod",
  "host-network",
  "proxy-protocol",
  "source-allow-list",
];

export class Coverage {
  private readonly unfiltered = new Map<Pod | undefined, Map<Service, Reason | undefined>>();
  private readonly frontings = new Map<Pod | undefined, Map<string, Fronting>>();
  private readonly samples = new Map<Installation, Pod[]>();
  private readonly proxyRefusals = new Map<ControllerProcess, Reason | undefined>();

  constructor(private readonly context: Omit<SidecarContext, "pod">) {}

  coverOf(route: Subject): Cover | undefined {
    const pods = this.sampleOf(route.installation);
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
      isRunning: route.installation.runningPods.length > 0,
      skip,
    };
  }

  hasFilter(installation: Installation): boolean {
    return this.sampleOf(installation).some((pod) => sidecarIn(pod)?.mode === "filter");
  }

  /** For a route that the switch cannot serve: the sidecar that would, with the exact settings, or why none would. */
  recommendationFor(route: Subject): Reason {
    const { controller, processes } = route.installation;
    const process = processes.find(({ forwards }) => forwards);
    const pod = process?.host.kind === "Pod" ? process.host : undefined;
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
    const { controller } = route.installation;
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
      const pod = podOf(process.host);
      const metadata = { ...pod.metadata, labels: { ...pod.metadata.labels, [SIDECAR_LABEL]: "proxy" } };
      const { refusal } = eligibilityOf({ ...pod, metadata }, { ...this.context, minor: Infinity });
      return refusal && RULES_OUT_PROXY.includes(refusal.code) ? refusal : undefined;
    });
  }

  /** One pod for each distinct sidecar set-up. Pods that are starting count while none runs, or the switch would flap. */
  private sampleOf(installation: Installation): Pod[] {
    return getOrAdd(this.samples, installation, () => {
      const starting = installation.processes.flatMap(({ host, forwards }) =>
        forwards && host.kind === "Pod" ? [host] : [],
      );
      const pods = installation.runningPods.length > 0 ? installation.runningPods : starting;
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
    return getOrAdd(known, service.stored, () => whyUnfiltered({ ...this.context, pod }, service.stored));
  }

  private proxySkip({ object, backend }: Subject, pod: Pod, front: string[]): Reason | undefined {
    const known = getOrAdd(this.frontings, pod, () => new Map<string, Fronting>());
    const fronting = getOrAdd(known, front.join(), () => new Fronting({ ...this.context, pod }, front));
    const why = fronting.whyNotFronted(object, backend);
    return why === undefined
      ? undefined
      : { code: "proxy-skips", message: `The proxy sidecar leaves it to the controller: ${why}.` };
  }
}

function setUp(mode: Mode, process: ControllerProcess | undefined): string {
  const pod = process && podOf(process.host);
  const account = pod ? serviceAccountOf(pod) : "NAMESPACE/ACCOUNT";
  const workload = process
    ? process.host.kind === "Pod"
      ? workloadNameOf(process.host)
      : identityOf(process.host)
    : "the controller";
  return `set the chart value sidecar.serviceAccounts={${account}}, then the pod label ${SIDECAR_LABEL}: ${mode} on ${workload}`;
}
