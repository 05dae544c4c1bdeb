// What the sidecars in a controller's pods do for a route.
import { getOrAdd, uniqueBy } from "../../../util/collections.js";
import type { ControllerInstance } from "../../discovery/instance.js";
import { identityOf, namespaceOf, type Pod, type Service } from "../../objects/objects.js";
import { podOf, workloadNameOf } from "../../objects/workloads.js";
import type { LoadCap } from "../../topology/load-cap/max-load.js";
import { PeerFinder } from "../../topology/load-cap/peers.js";
import { pauseIn, pauses } from "../pause.js";
import { policyIn } from "../policy.js";
import type { Reason } from "../reasons.js";
import { sidecarCapOf } from "./cap.js";
import type { SidecarContext } from "./context.js";
import { sidecarInputOf, type SidecarInput } from "./input.js";
import { SidecarModel, type SidecarRoute } from "./model.js";
import { askedModeOf, eligibilityOf, serviceAccountOf, type InstallFacts } from "./eligibility.js";
import { concernsSidecar, otherImageIn, pauseOf, sidecarContainerOf, sidecarIn, type Mode } from "./modes.js";

/** Present when every pod of the controller has a sidecar. */
export interface SidecarEffect {
  mode: Mode;
  /** False while the pods are still starting. */
  isRunning: boolean;
  /** Why the sidecar leaves this route alone. */
  skip?: Reason;
}

/** One of the distinct ways in which a controller's pods are set up. */
interface PodSetup {
  pod: Pod;
  sidecar?: { mode: Mode; input: Pick<SidecarInput, "defaultPolicy">; model: SidecarModel };
}

export class SidecarEffects {
  private readonly setups = new Map<ControllerInstance, PodSetup[]>();
  private readonly expected = new Map<ControllerInstance, boolean>();
  private readonly peers: PeerFinder;

  constructor(
    private readonly context: Omit<SidecarContext, "pod">,
    private readonly install: InstallFacts = { minor: Infinity },
  ) {
    this.peers = new PeerFinder(context.view);
  }

  effectOn(route: SidecarRoute, cap?: LoadCap): SidecarEffect | undefined {
    const setups = this.setupsOf(route.instance);
    const sidecars = setups.flatMap(({ pod, sidecar }) => (sidecar ? [{ pod, ...sidecar }] : []));
    if (sidecars.length === 0 || sidecars.length < setups.length) return undefined;
    const [skip] = sidecars.flatMap(
      ({ pod, mode, input, model }) =>
        this.pausedSkip(pod, route) ??
        this.otherReleaseSkip(pod) ??
        this.outdatedSkip(route, input) ??
        model.skip(mode, route) ??
        (cap && this.peerlessSkip(pod)) ??
        [],
    );
    return {
      mode: sidecars.every(({ mode }) => mode === "filter") ? "filter" : "proxy",
      isRunning: route.instance.runningPods.length > 0,
      skip,
    };
  }

  capOf(service: Service): LoadCap | undefined {
    return sidecarCapOf(this.context, service);
  }

  hasFilter(instance: ControllerInstance): boolean {
    return this.setupsOf(instance).some(({ sidecar }) => sidecar?.mode === "filter");
  }

  isExpected(instance: ControllerInstance): boolean {
    return getOrAdd(this.expected, instance, () =>
      instance.processes.some(({ workload }) => {
        const pod = podOf(workload);
        return concernsSidecar(pod) || this.install.serviceAccounts?.includes(serviceAccountOf(pod));
      }),
    );
  }

  /** Pods that are starting count while none runs, or the switch would flap. Without any, the templates do. */
  private setupsOf(instance: ControllerInstance): PodSetup[] {
    return getOrAdd(this.setups, instance, () => {
      const starting = instance.processes.flatMap(({ workload, forwards }) =>
        forwards && workload.kind === "Pod" ? [workload] : [],
      );
      const pods = instance.runningPods.length > 0 ? instance.runningPods : starting;
      if (pods.length === 0)
        return instance.processes.map(({ workload }) => this.setupOfTemplate(podOf(workload)));
      return uniqueBy(pods, sidecarKeyOf).map((pod) => {
        const injected = sidecarIn(pod);
        const input = injected && sidecarInputOf(pod);
        if (!injected || !input) return { pod };
        return {
          pod,
          sidecar: {
            mode: injected.mode,
            input,
            model: new SidecarModel(this.context.view, input, injected.front),
          },
        };
      });
    });
  }

  private setupOfTemplate(pod: Pod): PodSetup {
    const isAsking = askedModeOf(pod, this.install) === "filter";
    if (!isAsking || eligibilityOf(pod, { ...this.context, ...this.install }).refusal) return { pod };
    const input = { pod, defaultPolicy: this.context.defaultPolicy };
    return { pod, sidecar: { mode: "filter", input, model: new SidecarModel(this.context.view, input, []) } };
  }

  /** What another release does with a route is not known, so nothing is claimed for it. */
  private otherReleaseSkip(pod: Pod): Reason | undefined {
    const image = otherImageIn(pod, this.install.image);
    if (image === undefined) return undefined;
    const message = `${workloadNameOf(pod)} has a sidecar from ${image}, and not from the server's ${this.install.image ?? ""}, so it is not counted on.`;
    return { code: "sidecar-outdated", message };
  }

  private pausedSkip(pod: Pod, { service }: SidecarRoute): Reason | undefined {
    const pause = pauseOf(pod);
    const configMap = pause && this.context.view.get("ConfigMap", pause.namespace, pause.name);
    if (!configMap || !pauses(pauseIn(configMap), namespaceOf(service))) return undefined;
    return {
      code: "paused",
      message: `The sidecar stands aside while ${identityOf(configMap)} pauses it.`,
    };
  }

  private peerlessSkip(pod: Pod): Reason | undefined {
    if (this.peers.isSelected(pod)) return undefined;
    const message = `No Service selects the pods of ${workloadNameOf(pod)}, so their sidecars cannot tell their peers, and show every endpoint.`;
    return { code: "peers-unknown", message };
  }

  /** A sidecar keeps the default policy that it was injected with, so it may skip a route that the install now wants. */
  private outdatedSkip(
    { object, service }: SidecarRoute,
    input: Pick<SidecarInput, "defaultPolicy">,
  ): Reason | undefined {
    const { view, defaultPolicy } = this.context;
    if (
      input.defaultPolicy !== "never" ||
      defaultPolicy === "never" ||
      policyIn({ view, defaultPolicy: "never" }, service, object).isExplicit
    )
      return undefined;
    const message = "The sidecar leaves it alone, since it was injected when the default policy was never.";
    return { code: "sidecar-not-restarted", message };
  }
}

/** Equal for pods whose sidecars behave alike. */
function sidecarKeyOf(pod: Pod): string {
  const { image, args, env } = sidecarContainerOf(pod) ?? {};
  return JSON.stringify([image, args, env, args && namespaceOf(pod)]);
}
