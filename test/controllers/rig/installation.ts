// One controller on the test cluster: from its chart, or for Traefik from the harness's manifests.
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { V1Pod } from "@kubernetes/client-node";
import { CHART, helm } from "../../cluster/harness/helm.js";
import {
  eventually,
  isReady,
  traefik,
  TRAEFIK_METRICS,
  type Cluster,
  type TraefikOptions,
} from "../../cluster/harness/index.js";
import { entriesOf, oneInEachZone, type ZoneEntry } from "../../cluster/harness/load-cap.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import { CONTROLLER_NAMESPACE as NAMESPACE, type Chart, type PodValues } from "../data/controller.js";
import type { Selected } from "./selection.js";

const SIDECAR = "nearhop.dev/sidecar";
const FRONT = "nearhop.dev/front";
const RESTART = "restarted";
// Some charts wait 10 s before the first probe, and ingress-nginx as long again before it exits.
const ROLLOUT = { timeoutMs: 180_000, intervalMs: 250 };
const SPREAD = "spread";
const DRAIN = { sleep: { seconds: 5 } };
// With its chart's delay: /ping answers before the routes are loaded.
const TRAEFIK_READINESS = {
  httpGet: { path: "/ping", port: "traefik" },
  initialDelaySeconds: 2,
  timeoutSeconds: 2,
};

export interface Setup {
  /** `filter` is what `sidecar.inject` brings, which for Contour is the relay. */
  sidecar?: "filter" | "proxy";
  /** Chart values, or for Traefik arguments. */
  settings?: string[];
  /** A pod on each node. Otherwise they all run on n1. */
  isDaemonSet?: boolean;
  /** This many pods, spread over the zones, each with a preStop hook. */
  replicas?: number;
}

export class Installation {
  /** `namespace/name` of the service account. */
  readonly account: string;
  private setup?: Setup;
  private listedFor: Setup["sidecar"];
  private restarts = 0;
  private lastUpgrade: string[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly selected: Selected,
  ) {
    const { chart } = selected.data;
    this.account = `${NAMESPACE}/${chart?.account ?? chart?.release ?? "traefik"}`;
  }

  /** Sets a scenario up: as `change`, but new pods skip their readiness delay and old ones their drain. */
  async configure(setup: Setup): Promise<void> {
    if (isDeepStrictEqual(setup, this.setup)) return;
    await this.cluster.kubelet.hurried(() => this.rollOut(setup, true));
  }

  /** Installs or upgrades it, and returns once only pods of this set-up are left, all ready. */
  change(setup: Setup): Promise<void> {
    return this.rollOut(setup);
  }

  /** Replaces its pods and changes nothing else. */
  async restart(): Promise<void> {
    this.restarts++;
    await this.rollOut(this.setup ?? {});
  }

  /** Repeats the last upgrade of its chart, with the hooks that the others leave out. */
  async runHooks(): Promise<void> {
    await helm(this.cluster, this.lastUpgrade, NAMESPACE);
  }

  /** Those that carry requests. */
  pods(): Promise<V1Pod[]> {
    return this.podsWith(this.selected.data.dataPlane);
  }

  async service() {
    const services = await this.cluster.api.list("Service", NAMESPACE);
    const service = services.find(({ spec }) => spec?.ports?.some(({ port }) => port === 80));
    if (!service) throw new Error(`No Service in ${NAMESPACE} has port 80.`);
    return service;
  }

  /** Its ready pods, by zone. */
  async entries(): Promise<ZoneEntry[]> {
    return entriesOf(this.cluster, keyOf(await this.service()), this.selected.data.everyRoute?.hasTls);
  }

  /** Its node ports on n1, which outlast its pods. `usual` suits a route that says nothing of TLS. */
  async entry(): Promise<Record<"usual" | "http" | "tls" | "webSocket", string>> {
    const { spec } = await this.service();
    const at = (wanted: number) =>
      `${this.cluster.network.node("n1").address}:${spec?.ports?.find(({ port }) => port === wanted)?.nodePort}`;
    const [http, tls] = [`http://${at(80)}`, `https://${at(443)}`];
    return {
      usual: this.selected.data.everyRoute?.hasTls ? tls : http,
      http,
      tls,
      webSocket: `ws://${at(80)}`,
    };
  }

  /** Without those of its chart's Jobs. */
  private async podsWith(selector?: string): Promise<V1Pod[]> {
    const all = await this.cluster.api.list("Pod", NAMESPACE, selector);
    return all.filter(({ metadata }) => metadata?.ownerReferences?.[0]?.kind !== "Job");
  }

  private async rollOut(setup: Setup, skipsDrain = false): Promise<void> {
    const { data, folder } = this.selected;
    this.setup = undefined;
    await this.cluster.createNamespace(NAMESPACE);
    await this.list(setup.sidecar);
    if (data.chart && folder) await this.applyChart(data.chart, folder, setup);
    else await this.applyTraefik(setup);
    await eventually(async () => {
      for (const pod of skipsDrain ? await this.pods() : [])
        if (pod.metadata?.deletionTimestamp)
          await this.cluster.api.delete("Pod", keyOf(pod), { gracePeriodSeconds: 0 });
      await this.checkRolledOut(setup);
    }, ROLLOUT);
    this.setup = setup;
  }

  /** The filter takes one value of nearhop's chart, and nothing in the controller's. The proxy also takes a label. */
  private async list(sidecar: Setup["sidecar"]): Promise<void> {
    if (sidecar === this.listedFor) return;
    const value = `--set=sidecar.${sidecar === "proxy" ? "serviceAccounts" : "inject"}={${this.account}}`;
    await helm(this.cluster, [
      "upgrade",
      "nearhop",
      CHART,
      "--reset-values",
      "--wait",
      ...(sidecar ? [value] : []),
    ]);
    this.listedFor = sidecar;
    this.restarts++;
  }

  private async applyChart(chart: Chart, folder: string, setup: Setup) {
    const { pods, release, values = [], helmFlags = [] } = chart;
    const upgrade = [
      ...["upgrade", "--install", "--reset-values", release, join(folder, "chart"), ...helmFlags],
      ...[...values, ...(setup.settings ?? [])].map((each) => `--set=${each}`),
      ...(pods ? podFlags(pods, setup, this.restarts) : []),
    ];
    // Hooks make certificates and define kinds, which is slow and needed only once.
    const hooks = this.lastUpgrade.length > 0 ? ["--no-hooks"] : [];
    if (!isDeepStrictEqual(upgrade, this.lastUpgrade))
      await helm(this.cluster, [...upgrade, ...hooks], NAMESPACE);
    this.lastUpgrade = upgrade;
    await this.cluster.api.applyAll(chart.objects?.(setup.replicas) ?? []);
  }

  private async applyTraefik({ sidecar, settings = [], isDaemonSet, replicas }: Setup) {
    const { api } = this.cluster;
    const placement: TraefikOptions = replicas
      ? {
          replicas,
          spec: { topologySpreadConstraints: oneInEachZone({ app: "traefik" }) },
          container: { lifecycle: { preStop: DRAIN }, readinessProbe: TRAEFIK_READINESS },
        }
      : { node: "n1" };
    await api.delete(isDaemonSet ? "Deployment" : "DaemonSet", this.account);
    await api.applyAll(
      traefik({
        ...(isDaemonSet ? { kind: "DaemonSet" } : placement),
        classes: ["traefik"],
        isThrottled: true,
        // Its chart sets these too.
        args: ["--entrypoints.websecure.http.tls", ...TRAEFIK_METRICS, ...settings],
        labels: sidecar === "proxy" ? { [SIDECAR]: sidecar } : undefined,
        annotations: { [RESTART]: String(this.restarts), ...(sidecar === "proxy" && { [FRONT]: "*" }) },
      }),
    );
    await api.patch("Service", this.account, { spec: { type: "NodePort" } });
  }

  private async checkRolledOut({ sidecar, isDaemonSet, replicas }: Setup): Promise<void> {
    const { api, network } = this.cluster;
    const workloads = [
      ...(await api.list("DaemonSet", NAMESPACE)),
      ...(await api.list("Deployment", NAMESPACE)),
    ];
    const [pods, carrying] = [await this.podsWith(), await this.pods()];
    const updated = workloads.map(({ metadata, status }) => {
      const counts = { updatedReplicas: 0, updatedNumberScheduled: 0, ...status };
      const isSeen = status?.observedGeneration === metadata?.generation;
      return isSeen ? counts.updatedReplicas + counts.updatedNumberScheduled : 0;
    });
    // Some charts have two replicas by default.
    const [own] = await api.list("Deployment", NAMESPACE, this.selected.data.dataPlane);
    const wanted = isDaemonSet ? network.nodes.length : (replicas ?? own?.spec?.replicas);
    const isDone =
      updated.every((count) => count > 0) &&
      updated.reduce((sum, count) => sum + count, 0) === pods.length &&
      pods.every(isReady) &&
      carrying.length === wanted &&
      carrying.every((pod) => hasSidecar(pod) === Boolean(sidecar));
    if (isDone) return;
    const states = pods.map((pod) => [
      keyOf(pod),
      pod.status?.initContainerStatuses,
      pod.status?.containerStatuses,
    ]);
    throw new Error(`The controller has not rolled out: ${JSON.stringify(states)}`);
  }
}

function podFlags(values: PodValues, { sidecar, isDaemonSet, replicas }: Setup, restarts: number): string[] {
  const { root = "controller", drain, labels, annotations } = values;
  const entry = (map: string, key: string, value: string) => `${map}.${key.replaceAll(".", "\\.")}=${value}`;
  const plain = [
    ...(isDaemonSet
      ? [...values.daemonSet, ...(values.hostNetwork?.values ?? [])]
      : (values.deployment ?? [])),
    ...(replicas ? [entry(labels, SPREAD, "zones"), ...(drain ?? [])] : []),
    ...(isDaemonSet || replicas ? [] : [entry(`${root}.nodeSelector`, "kubernetes.io/hostname", "n1")]),
    ...(sidecar === "proxy" ? [entry(labels, SIDECAR, sidecar), entry(annotations, FRONT, "*")] : []),
    entry(annotations, RESTART, `x${restarts}`),
  ];
  const spread = {
    [`${root}.replicaCount`]: replicas,
    [`${root}.topologySpreadConstraints`]: oneInEachZone({ [SPREAD]: "zones" }),
    ...(!drain && { [`${root}.lifecycle.preStop`]: { exec: null, ...DRAIN } }),
    // Requests enter at n1, and are to reach every pod.
    [`${root}.service.externalTrafficPolicy`]: "Cluster",
  };
  return [
    ...plain.map((each) => `--set=${each}`),
    ...Object.entries(replicas ? spread : {}).map(
      ([key, value]) => `--set-json=${key}=${JSON.stringify(value)}`,
    ),
  ];
}

function hasSidecar({ spec }: V1Pod): boolean {
  return spec?.initContainers?.some(({ name }) => name === "nearhop") ?? false;
}
