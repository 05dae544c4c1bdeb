import type { V1Pod } from "@kubernetes/client-node";
import { CHART, helm, installChart, serverPods } from "./harness/helm.js";
import {
  backend,
  eventually,
  keyedService,
  load,
  manifest,
  readyPods,
  service,
  shares,
  startCluster,
  TOPOLOGY_KEYS,
  traefik,
  traefikIngress,
  type Cluster,
  type Manifest,
} from "./harness/index.js";
import { statusOf } from "./harness/status.js";

// Beyond kube-proxy, so only a sidecar keeps these requests off n4. The controllers run on n1.
const KEYS = { [TOPOLOGY_KEYS]: "topology.kubernetes.io/region,*" };

const OWN = { requests: { cpu: "100m", memory: "128Mi" }, limits: { cpu: "200m", memory: "256Mi" } };
const range = (item: object) => ({ kind: "LimitRange", spec: { limits: [{ type: "Container", ...item }] } });
const quota = (hard: object, scopes?: string[]) => ({ kind: "ResourceQuota", spec: { hard, scopes } });

// Each has a namespace of its name. The sidecar's default resources would get the pod refused, or change its class.
const BOUNDED = [
  { name: "cpu-quota", bound: quota({ "limits.cpu": "4" }) },
  { name: "full-quota", bound: quota({ "limits.memory": "300Mi" }), isDeclined: true },
  { name: "best-effort", bound: quota({ "requests.cpu": "4" }, ["NotBestEffort"]), resources: {} },
  { name: "maximum", bound: range({ max: { memory: "384Mi" } }) },
  { name: "ratio", bound: range({ maxLimitRequestRatio: { memory: "2" } }) },
  { name: "minimum", bound: range({ min: { cpu: "100m" } }) },
  { name: "pod-maximum", bound: range({ type: "Pod", max: { memory: "512Mi" } }) },
  { name: "pod-level", spec: { resources: OWN }, isDeclined: true },
  { name: "guaranteed", resources: { limits: OWN.limits } },
];

let cluster: Cluster;

/** Traefik without the rights that it usually brings, which would hide a gap in the chart's. */
function controller(mode: string, ownRules: object[]): Manifest[] {
  const options = {
    key: `ingress/${mode}`,
    labels: { "nearhop.dev/sidecar": mode },
    annotations: { "nearhop.dev/front": "shop" },
  };
  return traefik({ ...options, node: "n1", classes: ["traefik"] }).map((each) =>
    each.kind === "ClusterRole" ? ({ ...each, rules: ownRules } as Manifest) : each,
  );
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.createNamespace("shop");
  await cluster.createNamespace("ingress", { restricted: true });
  await cluster.api.applyAll([
    backend("DaemonSet", "shop/web"),
    service("shop/web", { annotations: KEYS }),
    traefikIngress("shop/web"),
    manifest("IngressClass", "traefik", { spec: { controller: "traefik.io/ingress-controller" } }),
  ]);
  for (const { name, bound } of BOUNDED) {
    await cluster.createNamespace(name);
    const path = `/api/v1/namespaces/${name}/${bound?.kind.toLowerCase()}s`;
    if (bound) await cluster.api.request("POST", path, { apiVersion: "v1", metadata: { name }, ...bound });
  }
  const accounts = ["ingress/filter", "ingress/proxy", ...BOUNDED.map(({ name }) => `${name}/default`)];
  await installChart(cluster, ["replicas=1", `sidecar.serviceAccounts={${accounts.join()}}`]);
  await eventually(async () => {
    const { spec } = await cluster.api.create(keyedService("shop/dry"), { dryRun: true });
    expect(spec?.trafficDistribution).toBeDefined();
  });
  await cluster.api.applyAll([
    ...controller("filter", [
      { apiGroups: [""], resources: ["configmaps", "secrets"], verbs: ["list", "watch"] },
    ]),
    ...controller("proxy", []),
  ]);
});
afterAll(() => cluster?.stop());

test.each([
  { mode: "filter", port: 8000 },
  { mode: "proxy", port: 10780 },
])("the $mode sidecar keeps traffic in the region with only the chart's rights", async ({ mode, port }) => {
  const [{ key, address }] = await readyPods(cluster, `ingress/${mode}`);

  await eventually(async () => {
    const landed = shares(await load({ url: `http://${address}:${port}`, host: "web.test" }));
    expect(Object.keys(landed).sort()).toEqual(["n1", "n2", "n3"]);
  });
  expect(cluster.kubelet.logs(key, "nearhop")).not.toContain("forbids");
});

test("status asks each sidecar for its state", async () => {
  const ids = ["filter", "proxy"].map((mode) => `sidecar/Deployment/ingress/${mode}`);
  const each = (text: string) => Object.fromEntries(ids.map((id) => [id, expect.stringContaining(text)]));

  await eventually(async () =>
    expect(await statusOf(cluster)).toMatchObject({ code: 0, passed: each("It is active.") }),
  );

  await cluster.api.create(manifest("ConfigMap", "nearhop/nearhop-paused"));
  await eventually(async () => expect((await statusOf(cluster)).faults).toMatchObject(each("state paused")));
  await cluster.api.delete("ConfigMap", "nearhop/nearhop-paused");
});

test("the chart gives a listed account no Secret and no write", async () => {
  const may = async (...request: string[]) =>
    (await cluster.run(["kubectl", "auth", "can-i", "--as=system:serviceaccount:ingress:proxy", ...request]))
      .stdout;

  expect(await may("list", "nodes")).toBe("yes\n");
  expect(await may("get", "secret/nearhop-ca", "-n=nearhop")).toBe("no\n");
  expect(await may("patch", "services", "-n=shop")).toBe("no\n");
});

test.each(BOUNDED)("under $name the API accepts the pod, in its own QoS class", async (row) => {
  const { name, resources = OWN, spec, isDeclined = false } = row;
  const create = (labels: Record<string, string>): Promise<V1Pod> => {
    const containers = [
      { name: "traefik", image: "traefik:v3.7", args: ["--providers.kubernetesingress"], resources },
    ];
    const pod = manifest("Pod", `${name}/edge`, { metadata: { labels }, spec: { containers, ...spec } });
    return cluster.api.create(pod, { dryRun: true });
  };
  const stock = await eventually(() => create({}));

  const labelled = await create({ "nearhop.dev/sidecar": "filter" });

  expect(labelled.spec?.initContainers?.[0]?.name).toBe(isDeclined ? undefined : "nearhop");
  expect(labelled.status?.qosClass).toBe(stock.status?.qosClass);
});

test("after AKS has added to its selectors, the chart upgrades, here onto the host network", async () => {
  const selectors = async () =>
    (await cluster.api.get("MutatingWebhookConfiguration", "nearhop")).webhooks?.map(
      (each) => each.namespaceSelector,
    );
  const value = { key: "kubernetes.azure.com/managedby", operator: "NotIn", values: ["aks"] };
  await cluster.api.request(
    "PATCH",
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/nearhop?fieldManager=admissionsenforcer",
    [0, 1].map((n) => ({ op: "add", path: `/webhooks/${n}/namespaceSelector/matchExpressions/-`, value })),
    "application/json-patch+json",
  );
  const enforced = await selectors();

  await cluster.api.patch("Namespace", "nearhop", {
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
  });
  await helm(cluster, [
    "upgrade",
    "nearhop",
    CHART,
    "--reset-then-reuse-values",
    "--wait",
    "--set=hostNetwork=true",
  ]);

  expect(await selectors()).toEqual(enforced);
  await eventually(async () => {
    const [server] = await serverPods(cluster);
    const { status } = await cluster.api.get("Pod", server?.key ?? "");
    expect(status?.podIP).toBe(status?.hostIP);
    const { spec } = await cluster.api.create(keyedService("shop/dry"), { dryRun: true });
    expect(spec?.trafficDistribution).toBeDefined();
  });
});

test("status sees that the server's Service is gone, although open connections still work", async () => {
  await cluster.api.delete("Service", "nearhop/nearhop");

  expect((await statusOf(cluster)).faults.webhook).toMatch(/its Service/i);
});
