import type { Socket } from "node:dgram";
import type { Api } from "./api.js";
import { issueCertificate, type KeyPair } from "./certificates.js";
import { ControlPlane, writeKubeconfig } from "./control-plane.js";
import { serveClusterDns } from "./dns.js";
import { manifest } from "./kinds.js";
import type { KubeletOptions } from "./kubelet/host.js";
import { Kubelet } from "./kubelet/kubelet.js";
import { inNamespace } from "./namespaces.js";
import { Network, type NodeName } from "./network.js";
import { startNode } from "./nodes.js";
import { output, run, type Result, type RunOptions } from "./process.js";
import { Site } from "./site.js";
import { requestToken } from "./tokens.js";
import { all, eventually } from "./wait.js";

/** A node, or a pod as `namespace/name`. */
export type Place = NodeName | { pod: string };

export interface ClusterOptions extends KubeletOptions {
  apiServerFlags?: string[];
}

export async function startCluster({
  apiServerFlags = [],
  ...options
}: ClusterOptions = {}): Promise<Cluster> {
  const site = await Site.claim();
  try {
    const network = new Network(site);
    await network.create();
    const plane = await ControlPlane.start(site, network, apiServerFlags);
    await all([
      ...network.nodes.map((node) => startNode(site, plane, node)),
      namespaceReady(plane.api, "default"),
    ]);
    return new Cluster(site, network, plane, options);
  } catch (error) {
    await site.release();
    throw error;
  }
}

export class Cluster {
  readonly api: Api;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** The PEM certificate that signs the API server's and those from `issueCertificate`. */
  readonly ca: string;
  readonly kubelet: Kubelet;
  private readonly dns?: Socket;
  private stopped?: Promise<void>;

  constructor(
    readonly site: Site,
    readonly network: Network,
    private readonly plane: ControlPlane,
    options: KubeletOptions,
  ) {
    this.api = plane.api;
    this.kubeconfig = plane.kubeconfig;
    this.ca = plane.authority.cert;
    this.kubelet = new Kubelet({ site, network, api: plane.api, ...options });
    if (options.hasDns) this.dns = serveClusterDns(plane.api, network.testAddress);
  }

  /** Returns kubectl's output, and throws if it fails. */
  kubectl(args: string[], stdin?: string): Promise<string> {
    return output(["kubectl", ...args], { stdin, env: this.clientEnvironment() });
  }

  /** Runs a command, such as kubectl or helm, with the administrator's kubeconfig. Any exit code is returned. */
  run(command: string[], options: RunOptions = {}): Promise<Result> {
    return run(command, { ...options, env: { ...this.clientEnvironment(), ...options.env } });
  }

  /** Runs one of the machine's programs on the network of a node or a pod. */
  runIn(place: Place, command: string[], options?: RunOptions): Promise<Result> {
    const { namespace } =
      typeof place === "string" ? this.network.node(place) : this.kubelet.networkOf(place.pod);
    return this.run(inNamespace(namespace, command), options);
  }

  /** Returns once pods can be created in it. `restricted` enforces that Pod Security level. */
  async createNamespace(name: string, { restricted = false } = {}): Promise<void> {
    const labels = restricted ? { "pod-security.kubernetes.io/enforce": "restricted" } : undefined;
    await this.api.apply(manifest("Namespace", name, { metadata: { labels } }));
    await namespaceReady(this.api, name);
  }

  /** The path of a kubeconfig for an existing service account, given as `namespace/name`. */
  async kubeconfigFor(account: string): Promise<string> {
    const token = await requestToken(this.api, account);
    return writeKubeconfig(this.site.folder, { ...this.api.credentials, token });
  }

  issueCertificate(names: string[]): Promise<KeyPair> {
    return issueCertificate(this.site.folder, this.plane.authority, names);
  }

  stopApiServer(): Promise<void> {
    return this.plane.stopApiServer();
  }

  startApiServer(): Promise<void> {
    return this.plane.startApiServer();
  }

  async restartApiServer(): Promise<void> {
    await this.stopApiServer();
    await this.startApiServer();
  }

  /** Drops etcd's history. The API server's watch cache keeps its own until it restarts. */
  compactEtcd(): Promise<void> {
    return this.plane.compactEtcd();
  }

  stop(): Promise<void> {
    return (this.stopped ??= this.tearDown());
  }

  private async tearDown(): Promise<void> {
    this.dns?.close();
    // Pods halt first, and the API server's death then fails any call that they wait on.
    await all([this.kubelet.stop(), this.stopApiServer()]).finally(() => this.site.release());
  }

  private clientEnvironment(): Record<string, string> {
    return { KUBECONFIG: this.kubeconfig, HOME: this.site.folder };
  }
}

async function namespaceReady(api: Api, name: string): Promise<void> {
  await eventually(() => api.get("ServiceAccount", `${name}/default`), { timeoutMs: 60_000 });
  await eventually(() => api.get("ConfigMap", `${name}/kube-root-ca.crt`));
}
