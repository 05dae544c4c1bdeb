// What stands behind a ClusterIP. Only kube-proxy is sure to honour hints.
import { sortedBy } from "../../util/collections.js";
import { podSpecOf } from "./controller-pods.js";
import { repositoryOf } from "../controllers/images.js";
import { identityOf, namespaceOf, type NamespacedName, type Workload } from "../objects/objects.js";
import type { Reason } from "../plan/reasons.js";
import type { ClusterView } from "../objects/view.js";

const PROXIES = [
  { name: "kube-proxy", image: /(^|[/-])kube-proxy(-\w+)?$/ },
  { name: "Cilium", image: /(^|\/)cilium(\/cilium)?$/ },
  { name: "Calico", image: /calico[/-]node$/ },
  { name: "Antrea", image: /(^|\/)antrea-(agent-)?ubuntu$/ },
  { name: "kube-router", image: /(^|\/)kube-router$/ },
  { name: "OVN-Kubernetes", image: /ovn-kube/ },
];

export function serviceProxyIn(daemonSet: Workload): string | undefined {
  const images = (podSpecOf(daemonSet).containers ?? []).map(({ image = "" }) => repositoryOf(image));
  return PROXIES.find(({ image }) => images.some((name) => image.test(name)))?.name;
}

function findProxies(view: ClusterView): Map<string | undefined, Workload> {
  return new Map(
    sortedBy(view.list("DaemonSet"), identityOf).map((daemonSet) => [serviceProxyIn(daemonSet), daemonSet]),
  );
}

export function serviceProxyConfigMap(view: ClusterView): NamespacedName | undefined {
  const cilium = findProxies(view).get("Cilium");
  return cilium && { namespace: namespaceOf(cilium), name: "cilium-config" };
}

export function serviceProxyProblem(view: ClusterView): Reason | undefined {
  const proxies = findProxies(view);
  const cilium = serviceProxyConfigMap(view);
  if (cilium) return ciliumProblem(view, cilium);
  const other = PROXIES.find(({ name }) => proxies.has(name))?.name;
  if (other === undefined || other === "kube-proxy") return undefined;
  return {
    code: "service-proxy-unknown",
    message: `No kube-proxy was found, so ${other} may serve ClusterIPs, and nearhop cannot read its topology setting.`,
  };
}

// Cilium balances pods' ClusterIP traffic itself, even beside kube-proxy.
function ciliumProblem(view: ClusterView, { namespace, name }: NamespacedName): Reason | undefined {
  const config = view.get("ConfigMap", namespace, name);
  if (!config) {
    const message = `Cilium serves ClusterIPs, and ConfigMap ${namespace}/${name} is missing or unreadable.`;
    return { code: "service-proxy-unknown", message };
  }
  if (config.data?.["enable-service-topology"] === "true") return undefined;
  return {
    code: "service-proxy-ignores-topology",
    message:
      "Cilium serves ClusterIPs and ignores hints: enable-service-topology (chart value loadBalancer.serviceTopology) is off.",
  };
}
