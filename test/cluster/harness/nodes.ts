import { send } from "../programs/load.js";
import type { ControlPlane } from "./control-plane.js";
import { manifest } from "./kinds.js";
import { inNamespace } from "./namespaces.js";
import { KUBERNETES_SERVICE_IP, type NodeNetwork } from "./network.js";
import { output } from "./process.js";
import type { Site } from "./site.js";

// Topology hints are shared out by allocatable processors, so every node has the same.
export const RESOURCES = { cpu: "8", memory: "16Gi", "ephemeral-storage": "100Gi", pods: "110" };

/** Registers a node, and returns once its kube-proxy routes the `kubernetes` Service. */
export async function startNode(site: Site, plane: ControlPlane, node: NodeNetwork): Promise<void> {
  const labels = {
    "kubernetes.io/hostname": node.name,
    "kubernetes.io/os": "linux",
    "topology.kubernetes.io/region": node.region,
  };
  await plane.api.create(
    manifest("Node", node.name, {
      metadata: { labels },
      spec: { podCIDR: node.podRange },
      status: {
        capacity: RESOURCES,
        allocatable: RESOURCES,
        addresses: [{ type: "InternalIP", address: node.address }],
        conditions: [{ type: "Ready", status: "True", reason: "KubeletReady" }],
      },
    }),
  );
  const proxy = site.spawn(
    `kube-proxy-${node.name}`,
    inNamespace(node.namespace, [
      "kube-proxy",
      `--kubeconfig=${plane.kubeconfig}`,
      "--proxy-mode=nftables",
      `--hostname-override=${node.name}`,
      // These would change settings that the whole machine shares.
      "--conntrack-max-per-core=0",
      "--conntrack-tcp-timeout-established=0",
      "--conntrack-tcp-timeout-close-wait=0",
      "--oom-score-adj=0",
    ]),
  );
  await proxy.until(async () => {
    await send({ url: `http://${node.address}:10256/healthz` });
    const list = "nft list map ip kube-proxy service-ips".split(" ");
    const routed = await output(inNamespace(node.namespace, list));
    if (!routed.includes(`${KUBERNETES_SERVICE_IP} `)) throw new Error(`${node.name} has no Service rules.`);
  });
  // kube-proxy 1.34 can miss a zone that is there as it starts, and then ignores zone hints until the label changes.
  await plane.api.patch("Node", node.name, {
    metadata: { labels: { "topology.kubernetes.io/zone": node.zone } },
  });
}
