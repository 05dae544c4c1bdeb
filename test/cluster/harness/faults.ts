import type { ClientRequest } from "node:http";
import { request } from "node:https";
import { send } from "../programs/load.js";
import type { Cluster } from "./cluster.js";
import { manifest } from "./kinds.js";
import { inNamespace } from "./namespaces.js";
import type { NodeName } from "./network.js";
import { output } from "./process.js";
import { requestToken } from "./tokens.js";
import { eventually } from "./wait.js";

export type Undo = () => Promise<void>;

let tables = 0;

async function drop(namespace: string, match: string): Promise<Undo> {
  const table = `ip fault${++tables}`;
  const nft = async (stdin: string) =>
    void (await output(inNamespace(namespace, ["nft", "-f", "-"]), { stdin }));
  await nft(
    `table ${table} { chain faults { type filter hook prerouting priority raw; ${match} drop; }; }\n`,
  );
  return () => nft(`delete table ${table}\n`);
}

/** Silently drops packets to a pod. Its probes still pass, unless `noticed`. */
export async function dropPacketsTo(cluster: Cluster, pod: string, { noticed = false } = {}): Promise<Undo> {
  const { namespace } = cluster.kubelet.networkOf(pod);
  if (cluster.network.nodes.some((node) => node.namespace === namespace)) {
    throw new Error(`Pod ${pod} is on the host network: drop packets between nodes instead.`);
  }
  return drop(
    namespace,
    noticed ? "iifname eth0" : `iifname eth0 ip saddr != ${cluster.network.kubeletAddress}`,
  );
}

/** Silently drops packets, both ways, between two nodes and their pods. */
export async function dropPacketsBetween(cluster: Cluster, first: NodeName, second: NodeName): Promise<Undo> {
  const deafen = (listener: NodeName, speaker: NodeName) => {
    const { address, podRange } = cluster.network.node(speaker);
    return drop(cluster.network.node(listener).namespace, `ip saddr { ${address}, ${podRange} }`);
  };
  const undos = [await deafen(first, second), await deafen(second, first)];
  return async () => {
    for (const undo of undos) await undo();
  };
}

/** Makes a backend pod fail or pass its readiness probe. It answers requests either way. */
export async function setBackendReady(
  cluster: Cluster,
  pod: string,
  ready: boolean,
  port = 8080,
): Promise<void> {
  const { address } = cluster.kubelet.networkOf(pod);
  await send({ url: `http://${address}:${port}/-/${ready ? "pass" : "fail"}-readiness`, method: "POST" });
}

/** Makes a backend pod answer 500, or not at all. Its readiness probe passes either way. */
export async function breakBackend(cluster: Cluster, pod: string, how: "500" | "hang"): Promise<Undo> {
  const { address } = cluster.kubelet.networkOf(pod);
  const set = async (fault: string) =>
    void (await send({ url: `http://${address}:8080/-/fault/${fault}`, method: "POST" }));
  await set(how);
  return () => set("none");
}

const FLOW_CONTROL = "flowcontrol.apiserver.k8s.io/v1";
const SLOW_UPLOADS = 12;

/**
 * Makes the API server answer 429 to each new request of a namespace's service accounts. Open watches go on. They get
 * a priority level of their own, whose few seats are kept by uploads that never finish.
 */
export async function throttleAccounts({ api }: Cluster, namespace: string): Promise<Undo> {
  const name = `throttled-${namespace}`;
  const create = (plural: string, kind: string, spec: object) =>
    api.request("POST", `/apis/${FLOW_CONTROL}/${plural}`, {
      apiVersion: FLOW_CONTROL,
      kind,
      metadata: { name },
      spec,
    });
  await create("prioritylevelconfigurations", "PriorityLevelConfiguration", {
    type: "Limited",
    limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: "Reject" } },
  });
  const everything = {
    verbs: ["*"],
    apiGroups: ["*"],
    resources: ["*"],
    namespaces: ["*"],
    clusterScope: true,
  };
  const subjects = [{ kind: "ServiceAccount", serviceAccount: { namespace, name: "*" } }];
  await create("flowschemas", "FlowSchema", {
    matchingPrecedence: 100,
    priorityLevelConfiguration: { name },
    rules: [{ subjects, resourceRules: [everything] }],
  });
  await api.apply(
    manifest("RoleBinding", `${namespace}/${name}`, {
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", namespace, name: "default" }],
    }),
  );
  const { server, ca } = api.credentials;
  const url = `${server}/api/v1/namespaces/${namespace}/configmaps`;
  const authorization = `Bearer ${await requestToken(api, `${namespace}/default`)}`;
  const uploads = new Set<ClientRequest>();
  const filling = setInterval(() => {
    if (uploads.size >= SLOW_UPLOADS) return;
    const headers = { authorization, "content-type": "application/json", "content-length": 100 };
    const upload = request(url, { method: "POST", ca, agent: false, headers }, () => upload.destroy());
    uploads.add(upload.on("error", () => undefined).on("close", () => uploads.delete(upload)));
    upload.write("{");
  }, 200).unref();
  await eventually(async () => {
    const { status } = await send({ url, ca, headers: { authorization } });
    if (status !== 429) throw new Error(`The API server answers ${status}.`);
  });
  return async () => {
    clearInterval(filling);
    for (const upload of uploads) upload.destroy();
    for (const plural of ["flowschemas", "prioritylevelconfigurations"])
      await api.request("DELETE", `/apis/${FLOW_CONTROL}/${plural}/${name}`);
  };
}
