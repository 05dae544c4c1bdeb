// From a plain install to a filtered controller by the commands that status prints, in kube-system as on k3s.
import { CHART, helm, installChart, serverPods } from "./harness/helm.js";
import {
  annotationsOf,
  backend,
  eventually,
  landedOn,
  load,
  localService,
  manifest,
  readyPods,
  runNearhop,
  startCluster,
  traefik,
  TRAEFIK_SWITCH,
  traefikIngress,
  type Cluster,
} from "./harness/index.js";
import { CHECKOUT } from "./harness/paths.js";
import { statusOf } from "./harness/status.js";

const CONTROLLER = "kube-system/traefik";
const SIDECAR_CHECK = `sidecar/Deployment/${CONTROLLER}`;

let cluster: Cluster;

const isSwitched = async (name: string) =>
  TRAEFIK_SWITCH in (await annotationsOf(cluster, "Service", `shop/${name}`));

async function shell(command: string | undefined) {
  const outcome = await cluster.run(["sh", "-ec", `cd "$0"; ${command ?? "false"}`, CHECKOUT]);
  expect(outcome).toMatchObject({ code: 0 });
}

async function serverMetrics(): Promise<string> {
  const [server] = await serverPods(cluster);
  const path = `/api/v1/namespaces/nearhop/pods/https:${server?.key.split("/")[1] ?? ""}:8443/proxy/metrics`;
  return (await cluster.run(["kubectl", "get", "--raw", path])).stdout;
}

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.createNamespace("shop");
  await cluster.api.applyAll([
    backend("DaemonSet", "shop/web"),
    ...traefik({ key: CONTROLLER, node: "n1", classes: ["traefik"], isThrottled: true }),
  ]);
  await installChart(cluster, ["replicas=1"]);
  await Promise.all([readyPods(cluster, "shop/web", 4), readyPods(cluster, CONTROLLER)]);
});
afterAll(() => cluster?.stop());

// The new image does not exist, so the first replica is never replaced and takes every review.
test("an old replica injects by the install's current values, but with its own image", async () => {
  const upgrade = (...values: string[]) =>
    helm(cluster, [
      "upgrade",
      "nearhop",
      CHART,
      "--reset-values",
      "--set=replicas=1",
      ...values.map((each) => `--set=${each}`),
    ]);
  const admitted = async () => {
    const containers = [{ name: "traefik", image: "traefik:v3.7", args: ["--providers.kubernetesingress"] }];
    const pod = manifest("Pod", "small/edge", { spec: { containers } });
    return (await cluster.api.create(pod, { dryRun: true })).spec;
  };
  await cluster.createNamespace("small");
  await cluster.api.request("POST", "/api/v1/namespaces/small/limitranges", {
    metadata: { name: "small" },
    spec: { limits: [{ type: "Container", max: { memory: "384Mi" } }] },
  });
  const before = await serverPods(cluster);
  const { spec: server } = await cluster.api.get("Pod", before[0]?.key ?? "");

  await upgrade(
    "image.repository=absent",
    "sidecar.inject={small/default}",
    "sidecar.pullSecrets={registry}",
  );
  await eventually(async () =>
    expect(await admitted()).toMatchObject({
      initContainers: [{ image: server?.containers[0]?.image, resources: { limits: { memory: "384Mi" } } }],
      imagePullSecrets: [{ name: "registry" }],
    }),
  );

  await upgrade();
  expect(await serverPods(cluster)).toEqual(before);
});

test("one value and a restart turn the filter on, and no switch is set in between", async () => {
  const { checks } = JSON.parse((await runNearhop(cluster, ["status", "-o", "json"])).stdout) as {
    checks: { id: string; commands?: string[] }[];
  };
  const [upgrade, restart] = checks.find(({ id }) => id === "sidecars")?.commands ?? [];
  await shell(upgrade);
  const { spec: template } = (await cluster.api.get("Deployment", CONTROLLER)).spec?.template ?? {};
  const atOnce = manifest("Pod", "kube-system/at-once", { spec: template });
  expect((await cluster.api.create(atOnce, { dryRun: true })).spec?.initContainers).toHaveLength(1);

  await cluster.api.applyAll([localService("shop/web"), traefikIngress("shop/web")]);
  expect(await statusOf(cluster)).toMatchObject({
    code: 2,
    faults: { [SIDECAR_CHECK]: expect.stringContaining(`Do: ${restart}`) },
  });
  expect(await serverMetrics()).toContain('nearhop_sidecar_pods{sidecar="missing"} 1');
  expect(await isSwitched("web")).toBe(false);

  await shell(restart);
  await eventually(async () => expect(await statusOf(cluster)).toMatchObject({ code: 0, faults: {} }));
  await eventually(async () => {
    const [{ key, address }] = await readyPods(cluster, CONTROLLER);
    const { spec } = await cluster.api.get("Pod", key);
    expect(spec?.containers[0]?.args).toContain("--providers.providersThrottleDuration=500ms");
    expect(landedOn(await load({ url: `http://${address}:8000`, host: "web.test" }))).toEqual(["n1"]);
  });
  expect(await isSwitched("web")).toBe(false);
  expect(await serverMetrics()).toContain('nearhop_sidecar_pods{sidecar="missing"} 0');
});

test("the API server calls the webhook for the listed account's pods alone", async () => {
  const calls = async () => {
    const { stdout } = await cluster.run(["kubectl", "get", "--raw", "/metrics"]);
    const counts = stdout.matchAll(
      /^apiserver_admission_webhook_request_total\{.*name="(?:pods|controllers)\..*\} (\d+)$/gm,
    );
    return [...counts].reduce((sum, [, count]) => sum + Number(count), 0);
  };
  const create = (key: string, serviceAccountName?: string) => {
    const spec = { serviceAccountName, containers: [{ name: "job", image: "backend" }] };
    return cluster.api.create(manifest("Pod", key, { spec }), { dryRun: true });
  };
  const before = await calls();

  await Promise.all([create("kube-system/other"), create("shop/other")]);
  expect(await calls()).toBe(before);

  expect((await create("kube-system/job", "traefik")).spec?.initContainers).toBeUndefined();
  expect(await calls()).toBe(before + 1);
});
