// Behind the proxy, Traefik takes its own pod for the client. A rule that allows the pod must not let outsiders in.
import {
  backend,
  eventually,
  ingress,
  readyPods,
  runNearhop,
  send,
  service,
  startCluster,
  startNearhop,
  startTraefik,
  waitForRoute,
  type Cluster,
} from "./harness/index.js";

let cluster: Cluster;
afterAll(() => cluster?.stop());

test("a host that gains an allow-list is refused as stock refuses it, until a restart leaves the proxy out", async () => {
  cluster = await startCluster();
  await startNearhop(cluster, ["--sidecar-image", "nearhop", "--sidecar-service-account", "ingress/traefik"]);
  await cluster.createNamespace("shop");
  const route = (key: string, annotations = {}) =>
    ingress(key, { ingressClassName: "nginx", service: "web", annotations });
  await cluster.api.applyAll([backend("Pod", "shop/web"), service("shop/web"), route("shop/open")]);
  const [[stock], [proxied]] = await Promise.all([
    startTraefik(cluster, { key: "ingress/stock", classes: ["nginx"] }),
    startTraefik(cluster, { classes: ["nginx"], labels: { "nearhop.dev/sidecar": "proxy" } }),
  ]);
  const { spec } = await cluster.api.get("Pod", proxied.key);
  const port = spec?.containers[0]?.ports?.find(({ name }) => name === "web")?.containerPort;
  const url = `http://${proxied.address}:${port}`;
  const statusAt = async (at: string, host: string) => (await send({ url: at, host })).status;
  await waitForRoute({ url, host: "open.test" });

  const allowed = `${proxied.address}/32,127.0.0.1/32`;
  await cluster.api.apply(
    route("shop/admin", { "nginx.ingress.kubernetes.io/whitelist-source-range": allowed }),
  );
  for (const at of [stock.url, proxied.url])
    await eventually(async () => expect(await statusAt(at, "admin.test")).toBe(403));
  expect([await statusAt(url, "admin.test"), await statusAt(url, "open.test")]).toEqual([403, 200]);
  expect(cluster.kubelet.logs(proxied.key, "nearhop")).toMatch(/shop\/admin.*restart/i);
  await eventually(async () =>
    expect((await runNearhop(cluster, ["audit"])).stdout).toContain("proxy-refuses"),
  );

  await cluster.kubectl(["rollout", "restart", "-n", "ingress", "deployment/traefik"]);
  await eventually(
    async () => {
      const [{ key }] = await readyPods(cluster, "ingress/traefik");
      expect((await cluster.api.get("Pod", key)).spec?.initContainers).toBeUndefined();
    },
    { timeoutMs: 30_000 },
  );
});
