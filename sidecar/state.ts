import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { InformerCache } from "../kube/cache/informer-cache.js";
import type { Trimmer } from "../kube/cache/trim.js";
import { ApiClient } from "../kube/client/client.js";
import { fromTokenFolder, locatePod } from "../kube/client/credentials.js";
import { hasStatus } from "../kube/client/errors.js";
import { configMapsOf } from "../routing/discovery/instance.js";
import { SIDECAR_KINDS, sidecarSupplements } from "../routing/facts/cluster.js";
import type { STATES } from "../routing/objects/sidecar.js";
import { sidecarInputFrom, type SidecarContext, type SidecarInput } from "../routing/sidecars/input.js";
import { clientNodeIn, type ClientNode } from "../routing/topology/endpoint-choice.js";
import { PeerTracker } from "./peers.js";

export type SidecarPhase = (typeof STATES)[number];

export interface SidecarOptions {
  node: string;
  /** Speaks to the real API server, with the pod's own token. */
  client: ApiClient;
  input: SidecarInput;
  log: Logger;
  trim?: Trimmer;
}

/** What every sidecar process starts from: its node, its variables and a client with the pod's token. */
export async function sidecarOptionsFor(
  { node, from }: { node: string; from: string },
  env: NodeJS.ProcessEnv,
  log: Logger,
): Promise<SidecarOptions> {
  const { server, namespace } = await locatePod(from, env);
  const input = sidecarInputFrom(env, namespace);
  return { node, input, client: new ApiClient(fromTokenFolder(from, server)), log };
}

/** The cluster as a sidecar sees it. */
export class SidecarState extends EventEmitter<{ state: [] }> {
  readonly informers: InformerCache;
  readonly clientNode: ClientNode;
  readonly peers: PeerTracker;
  state: SidecarPhase = "syncing";

  constructor(private readonly options: SidecarOptions) {
    super();
    const { client, input, log, node, trim } = options;
    this.informers = new InformerCache(client, {
      required: SIDECAR_KINDS,
      optional: sidecarSupplements(input.pod),
      serverNamespace: input.serverNamespace,
      trim,
      log,
    });
    const { cache } = this.informers;
    if (input.pod) cache.put(input.pod);
    this.clientNode = clientNodeIn(cache, node);
    this.peers = new PeerTracker(cache, input.pod);
    this.informers.onStateChange(() => this.update());
    cache.onChange((before, after) => {
      if ((before ?? after)?.kind === "Node") this.update();
    });
  }

  /** Whether the API refuses to tell of slices. The controller's own reads may still be allowed. */
  get areSlicesRefused(): boolean {
    const error = this.informers.watches.find(({ name }) => name === "EndpointSlice")?.error;
    return hasStatus(error, 401, 403);
  }

  /** Holds until the next change to the cache. */
  get context(): SidecarContext {
    const { cache, pause } = this.informers;
    const { defaultPolicy, pod, unmetAsks } = this.options.input;
    return { view: cache, defaultPolicy, pod, unmetAsks, pausedNamespaces: pause.pausedNamespaces };
  }

  start(): void {
    this.informers.start();
  }

  stop(): void {
    this.informers.stop();
    this.peers.stop();
  }

  private update(): void {
    // Otherwise each change to a ConfigMap would widen every list for a moment.
    if (this.informers.isDiscovering) return;
    const state = this.observedState();
    if (state === this.state) return;
    this.state = state;
    this.peers.settle();
    this.emit("state");
  }

  private observedState(): SidecarPhase {
    const { informers } = this;
    if (!informers.isSynced) return "syncing";
    if (informers.isPaused) return "paused";
    if (this.lacksOwnSettings()) return "stale";
    // The first watches open a moment after the first lists.
    if (!informers.isFresh) return this.state === "syncing" ? "syncing" : "stale";
    return informers.cache.get("Node", "", this.options.node) ? "active" : "node-unknown";
  }

  /** The controller's ConfigMap may hold a setting that forbids acting. */
  private lacksOwnSettings(): boolean {
    const { view, pod } = this.context;
    return (pod ? view.discovery.processesIn(pod) : [])
      .flatMap((process) => configMapsOf({ controller: process.controller, process }))
      .some((name) => this.informers.isRefused(name));
  }
}
