// The pods behind every route: `app: web`, one on each node, with a 2 s preStop.
import {
  backend,
  eventually,
  readyPods,
  type Cluster,
  type NodeName,
  type RunningPod,
} from "../../cluster/harness/index.js";
import { NODES } from "../../cluster/harness/network.js";

export const NAMESPACE = "shop";

export class Backends {
  private version = 0;

  constructor(private readonly cluster: Cluster) {}

  async start(): Promise<void> {
    await this.cluster.createNamespace(NAMESPACE);
    for (const { name } of NODES) await this.deploy(name);
    await this.settled();
  }

  async on(node: NodeName): Promise<RunningPod> {
    const pod = (await this.ready()).find((each) => each.node === node);
    if (!pod) throw new Error(`No backend runs on ${node}.`);
    return pod;
  }

  /** One node after another, each new pod ready before the old one is deleted. */
  async roll(): Promise<void> {
    this.version++;
    for (const { name } of NODES) {
      const old = await this.on(name);
      await this.deploy(name);
      await eventually(async () => expect((await this.on(name)).key).not.toBe(old.key));
    }
    await this.settled();
  }

  /** Waits until each node has its ready pod, and no other is left. */
  async settled(): Promise<void> {
    await eventually(async () =>
      expect(await this.cluster.api.list("Pod", NAMESPACE, "app=web")).toHaveLength(NODES.length),
    );
    await this.ready();
  }

  private ready(): Promise<RunningPod[]> {
    return readyPods(this.cluster, `${NAMESPACE}/web`, NODES.length);
  }

  private async deploy(node: NodeName): Promise<void> {
    const labels = {
      place: node === "n1" ? "near" : "far",
      ...(["n1", "n2"].includes(node) && { zone: "a" }),
    };
    const annotations = { version: String(this.version) };
    await this.cluster.api.apply(
      backend("Deployment", `${NAMESPACE}/web-${node}`, { app: "web", node, labels, annotations }),
    );
  }
}
