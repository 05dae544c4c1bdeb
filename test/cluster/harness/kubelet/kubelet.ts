import { appendFileSync, readFileSync } from "node:fs";
import type { V1Pod, V1PodList } from "@kubernetes/client-node";
import { collectionPath, keyOf } from "../kinds.js";
import type { PodNetwork } from "../network.js";
import type { Result, RunOptions } from "../process.js";
import { sleep } from "../wait.js";
import type { Container } from "./container.js";
import { containerLog, type BoundPod, type Host } from "./host.js";
import { PodWorker } from "./pod.js";

/**
 * Stands in for the kubelet of every node. Pods are named `namespace/name`, and a container left unnamed is
 * the pod's first ordinary one.
 */
export class Kubelet {
  private readonly host: Host;
  private readonly workers = new Map<string, PodWorker>();
  private readonly leaving = new Set<Promise<void>>();
  private readonly stopping = new AbortController();

  constructor(cluster: Omit<Host, "log">) {
    const log = (message: string) => {
      if (!this.stopping.signal.aborted) appendFileSync(cluster.site.logFile("kubelet"), `${message}\n`);
    };
    this.host = { ...cluster, log };
    void this.follow();
  }

  /** The output of all of a container's runs. If the container is named, the pod may be gone. */
  logs(pod: string, container = this.container(pod).spec.name): string {
    return readFileSync(containerLog(this.host, pod, container), "utf8");
  }

  /** Runs a command with a container's files, user, variables and network. */
  exec(pod: string, command: string[], options: RunOptions & { container?: string } = {}): Promise<Result> {
    return this.container(pod, options.container).exec(command, options);
  }

  /** With `noticed: false` the pod stays Ready and the container dead, until the returned function is called. */
  kill(pod: string, { container, noticed = true }: { container?: string; noticed?: boolean } = {}) {
    return this.container(pod, container).kill(noticed);
  }

  /** Signals each of a container's processes from outside, so that process 1 can be stopped too. */
  signalAll(pod: string, container: string, signal: NodeJS.Signals): void {
    this.container(pod, container).signalAll(signal);
  }

  /** Readiness probes that start during `action` skip their initial delay. */
  async hurried(action: () => Promise<void>): Promise<void> {
    this.host.isHurried = true;
    await action().finally(() => (this.host.isHurried = false));
  }

  /** Replaces the pod's projected tokens now. The old ones stay valid, as they do after a real rotation. */
  rotateTokens(pod: string): Promise<void> {
    return this.worker(pod).volumes.sync({ rotateTokens: true });
  }

  networkOf(pod: string): PodNetwork {
    const { network } = this.worker(pod).context;
    if (!network) throw new Error(`Pod ${pod} has no network yet.`);
    return network;
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    for (const uid of this.workers.keys()) this.forget(uid);
    await Promise.all(this.leaving);
  }

  private worker(pod: string): PodWorker {
    const worker = [...this.workers.values()].find(({ context }) => keyOf(context.pod) === pod);
    if (!worker) throw new Error(`Pod ${pod} is not on any node.`);
    return worker;
  }

  private container(pod: string, name?: string): Container {
    const found = this.worker(pod).containers.find(({ spec, role }) =>
      name ? spec.name === name : role === "main",
    );
    if (!found) throw new Error(`Pod ${pod} has no container ${name}.`);
    return found;
  }

  private async follow(): Promise<void> {
    while (!this.stopping.signal.aborted) {
      await this.listAndWatch().catch((error: unknown) => this.host.log(`watching pods: ${String(error)}`));
      await sleep(250, this.stopping.signal);
    }
  }

  private async listAndWatch(): Promise<void> {
    const { api } = this.host;
    const { items, metadata } = await api.request<V1PodList>("GET", collectionPath("Pod"));
    const listed = new Set(items.map((pod) => pod.metadata?.uid));
    for (const uid of this.workers.keys()) if (!listed.has(uid)) this.forget(uid);
    for (const pod of items) this.observe(pod);
    for await (const { type, object } of api.watch("Pod", metadata?.resourceVersion ?? "")) {
      if (type === "ERROR") return;
      if (type === "DELETED") this.forget(object.metadata?.uid ?? "");
      else this.observe(object);
    }
  }

  private observe(pod: V1Pod): void {
    if (this.stopping.signal.aborted || !this.isOurs(pod)) return;
    const worker = this.workers.get(pod.metadata.uid);
    if (worker) worker.update(pod);
    else this.workers.set(pod.metadata.uid, new PodWorker(this.host, pod));
  }

  // A test may add Nodes that nothing runs on.
  private isOurs(pod: V1Pod): pod is BoundPod {
    return this.host.network.nodes.some(({ name }) => name === pod.spec?.nodeName);
  }

  private forget(uid: string): void {
    const halting = this.workers.get(uid)?.halt();
    if (!halting) return;
    this.workers.delete(uid);
    this.leaving.add(halting);
    void halting.then(() => this.leaving.delete(halting));
  }
}
