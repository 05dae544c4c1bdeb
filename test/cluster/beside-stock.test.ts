// Both sidecars, each tried beside a stock controller.
import {
  annotationsOf,
  backend,
  eventually,
  ingress,
  injectionFlags,
  landedOn,
  load,
  readyPods,
  runNearhop,
  service,
  setBackendReady,
  startCluster,
  startFilteredTraefik,
  startNearhop,
  startTraefik,
  TOPOLOGY_KEYS,
  type Cluster,
  type RunningPod,
  type TraefikOptions,
} from "./harness/index.js";

const PROXY = { labels: { "nearhop.dev/sidecar": "proxy" }, annotations: { "nearhop.dev/front": "default" } };

let cluster: Cluster;
let pods: [RunningPod, ...RunningPod[]];
let urls: Record<"stock" | "filter" | "proxy", string>;

const landing = async (path: string, host = "web.test") => {
  const on = async (url: string) => landedOn(await load({ url, host, path, requests: 60 }));
  return { stock: await on(urls.stock), filter: await on(urls.filter), proxy: await on(urls.proxy) };
};

beforeAll(async () => {
  cluster = await startCluster();
  await startNearhop(cluster, injectionFlags(["filter/traefik", "proxy/traefik"]));
  await cluster.api.applyAll([
    backend("DaemonSet", "default/web"),
    service("default/web", { trafficDistribution: "PreferSameNode", publishNotReadyAddresses: true }),
    ingress("default/web", { ingressClassName: "traefik" }),
  ]);
  const common: TraefikOptions = { node: "n1", classes: ["traefik"], isThrottled: true };
  const [[stock], [filter], [proxy]] = await Promise.all([
    startTraefik(cluster, { ...common, key: "stock/traefik" }),
    startFilteredTraefik(cluster, { ...common, key: "filter/traefik" }),
    startTraefik(cluster, { ...common, ...PROXY, key: "proxy/traefik" }),
  ]);
  const { spec } = await cluster.api.get("Pod", proxy.key);
  const front = spec?.containers[0]?.ports?.find(({ name }) => name === "web")?.containerPort;
  urls = { stock: stock.url, filter: filter.url, proxy: `http://${proxy.address}:${front}` };
  pods = await readyPods(cluster, "default/web", 4);
});

afterAll(() => cluster.stop());

test("sidecars follow a Namespace's keys as they come, change and go, and endpoints agrees", async () => {
  const stock = ["n1", "n2", "n3", "n4"];
  const expectUnder = async (keys: string | null, nodes: string[]) => {
    await cluster.api.patch("Namespace", "default", { metadata: { annotations: { [TOPOLOGY_KEYS]: keys } } });
    await eventually(async () =>
      expect(await landing("/", "plain.test")).toEqual({ stock, filter: nodes, proxy: nodes }),
    );
  };
  // The field holds back the switch, which the stock controller would otherwise get for all three.
  await cluster.api.applyAll([
    service("default/plain", { app: "web", publishNotReadyAddresses: true }),
    ingress("default/plain", { ingressClassName: "traefik" }),
  ]);

  await expectUnder("topology.kubernetes.io/region", ["n1", "n2", "n3"]);
  const { stdout } = await runNearhop(cluster, ["endpoints", "default/plain", "-o", "json"]);
  const addresses = pods.slice(0, 3).map(({ address }) => address);
  expect(JSON.parse(stdout).choices[0]).toMatchObject({ node: "n1", addresses: addresses.sort() });
  await expectUnder("kubernetes.io/hostname,*", ["n1"]);
  await expectUnder(null, stock);
});

// With publishNotReadyAddresses, Kubernetes calls an unready pod ready.
test("the switch is held back, and sidecars keep to the near pod only while it is healthy", async () => {
  await eventually(async () =>
    expect(await landing("/")).toEqual({ stock: ["n1", "n2", "n3", "n4"], filter: ["n1"], proxy: ["n1"] }),
  );
  expect(await annotationsOf(cluster, "Service", "default/web")).toEqual({});

  await setBackendReady(cluster, pods[0].key, false);

  // Errors from the near pod would make the proxy leave it by themselves, so it answers well.
  await eventually(async () => expect(await landing("/")).toMatchObject({ filter: ["n2"], proxy: ["n2"] }));
});
