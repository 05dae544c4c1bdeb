import type { Cluster } from "./cluster.js";
import { inNamespace } from "./namespaces.js";

/** Gives one name an address for the rest of a pod's life, by a server on its loopback, where its containers ask. */
export function resolveIn({ site, kubelet }: Cluster, pod: string, name: string, address: string): void {
  const alone = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"];
  const command = [
    "dnsmasq",
    ...alone,
    "--bind-interfaces",
    "--listen-address=127.0.0.1",
    `--host-record=${name},${address}`,
  ];
  site.spawn("dnsmasq", inNamespace(kubelet.networkOf(pod).namespace, command));
}
