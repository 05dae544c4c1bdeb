// The server and the filter, against one real API server that grows to 10,000 Services.
import { mkdtempSync, readFileSync } from "node:fs";
import {
  Api,
  eventually,
  ingress,
  manifest,
  service,
  sleep,
  startCluster,
  startNearhop,
  type Cluster,
  type Nearhop,
} from "../cluster/harness/index.js";
import { benchAdmission, POLICY_FLAGS } from "./admission.js";
import { startSidecar } from "./local-sidecar.js";
import { atMost, inParallel, quantile, residentMb, type Line } from "./measure.js";

const ZONES = ["a", "b", "c", "c"];
const FILTER_PORT = 19_000;
const CHANGES = 400;

/** Ten endpoints, as Kubernetes writes them for PreferSameNode. The three near ones are on three nodes, so none is probed. */
export function sliceOf(index: number) {
  const endpoints = Array.from({ length: 10 }, (_, each) => {
    const [nodeName, zone] = [`node-${each}`, ZONES[each % 4] ?? ""];
    return {
      addresses: [`10.${200 + each}.${index >> 7}.${(index & 127) + 1}`],
      conditions: { ready: true, serving: true, terminating: false },
      nodeName,
      zone,
      hints: { forZones: [{ name: zone }], forNodes: [{ name: nodeName }] },
      targetRef: {
        kind: "Pod",
        namespace: "default",
        name: `app-${index}-7d4b9c6f5-x${each}k2p`,
        uid: crypto.randomUUID(),
      },
    };
  });
  return manifest("EndpointSlice", `default/app-${index}-abcde`, {
    metadata: { labels: { "kubernetes.io/service-name": `app-${index}`, ...HIDDEN } },
    addressType: "IPv4",
    ports: [{ name: "http", port: 8080 }],
    endpoints,
  });
}

// Keeps four kube-proxies from programming them, which would take both processors.
const HIDDEN = { "service.kubernetes.io/service-proxy-name": "none" };

export function grow({ api }: Cluster, from: number, to: number): Promise<void> {
  return inParallel(from, to, async (index) => {
    const own = service(`default/app-${index}`, {
      selector: undefined,
      trafficDistribution: "PreferSameNode",
    });
    await api.create({ ...own, metadata: { ...own.metadata, labels: HIDDEN } });
    await api.create(sliceOf(index));
    // Switched by their owner, so that the server has nothing to write while it is measured.
    const annotations = { "nginx.ingress.kubernetes.io/service-upstream": "true" };
    await api.create(ingress(`default/app-${index}`, { ingressClassName: "nginx", annotations }));
  });
}

/** A filter, and a client of it that has listed every slice as a controller would. */
async function startFilter(cluster: Cluster) {
  const to = mkdtempSync(`${cluster.site.folder}/to-`);
  const daemon = await startSidecar(cluster, [
    "filter",
    `--port=${FILTER_PORT}`,
    `--to=${to}`,
    `--state=${to}-state`,
  ]);
  const api = new Api({
    ...cluster.api.credentials,
    server: `https://127.0.0.1:${FILTER_PORT}`,
    ca: readFileSync(`${to}/ca.crt`, "utf8"),
  });
  const slices = await api.list("EndpointSlice", "default", "kubernetes.io/service-name!=kubernetes");
  if (!slices.every(({ endpoints }) => endpoints.length === 3))
    throw new Error("The filter did not narrow every slice.");
  await sleep(10_000);
  return { daemon, api };
}

export function memoryLine(what: string, pid: number, limit: number): Line {
  return atMost(
    what,
    residentMb(pid),
    limit,
    `${residentMb(pid)} MB (peak ${residentMb(pid, "VmHWM")} MB)`,
    " MB",
  );
}

/** How much later each change to a near endpoint arrives through the filter than directly. */
async function filterDelay(direct: Api, filtered: Api): Promise<Line> {
  const arrivalsAt = async (api: Api) => {
    const path = "/apis/discovery.k8s.io/v1/endpointslices?limit=1";
    const { metadata } = await api.request<{ metadata: { resourceVersion: string } }>("GET", path);
    const times = new Map<string | undefined, number>();
    const collect = async () => {
      for await (const { object } of api.watch("EndpointSlice", metadata.resourceVersion)) {
        if (times.set(object.metadata?.name, performance.now()).size === CHANGES) break;
      }
      return times;
    };
    return { all: collect() };
  };
  const [first, second] = [await arrivalsAt(direct), await arrivalsAt(filtered)];
  for (let index = 0; index < CHANGES; index++) {
    const patch = [
      { op: "replace", path: "/endpoints/0/addresses/0", value: `10.199.${index >> 7}.${(index & 127) + 1}` },
    ];
    await direct.patch("EndpointSlice", `default/app-${index}-abcde`, patch);
    await sleep(10);
  }
  const [early, late] = await Promise.all([first.all, second.all]);
  const delays = Array.from(late, ([name, time]) => time - (early.get(name) ?? NaN));
  const p99 = quantile(delays, 0.99);
  return atMost(
    "A slice change through filter, later than directly at p99",
    p99,
    20,
    `${p99.toFixed(1)} ms (p50 ${quantile(delays, 0.5).toFixed(1)} ms)`,
    " ms",
  );
}

export async function startPlanned(cluster: Cluster, routes: number): Promise<Nearhop> {
  const server = await startNearhop(cluster, [], { register: false });
  await eventually(
    async () => {
      if ((await server.metric("nearhop_routes{")) < routes)
        throw new Error("The server has not planned every route.");
    },
    { timeoutMs: 120_000, intervalMs: 500 },
  );
  return server;
}

/** The server's processor time for one change to an Ingress, in ms. The first round only warms it up. */
async function costOfChange({ api }: Cluster, server: Nearhop): Promise<number> {
  let cost = 0;
  for (let round = 0; round < 2; round++) {
    const before = await server.metric("process_cpu_seconds_total");
    for (let index = 0; index < CHANGES; index++) {
      await api.patch("Ingress", `default/app-${index}`, {
        metadata: { annotations: { change: crypto.randomUUID() } },
      });
      await sleep(10);
    }
    cost = (((await server.metric("process_cpu_seconds_total")) - before) * 1000) / CHANGES;
  }
  return cost;
}

export async function benchScale(): Promise<Line[]> {
  const cluster = await startCluster({ apiServerFlags: POLICY_FLAGS });
  try {
    await cluster.api.create(
      manifest("IngressClass", "nginx", { spec: { controller: "k8s.io/ingress-nginx" } }),
    );
    await grow(cluster, 0, 100);
    let filter = await startFilter(cluster);
    const lines = [memoryLine("filter's memory with 100 Services", filter.daemon.pid, 70)];
    await filter.daemon.stop("SIGTERM");

    await grow(cluster, 100, 1_000);
    let server = await startPlanned(cluster, 1_000);
    const smallCost = await costOfChange(cluster, server);
    await server.stop();

    await grow(cluster, 1_000, 10_000);
    filter = await startFilter(cluster);
    lines.push(
      memoryLine("filter's memory with 10,000 Services and 100,000 endpoints", filter.daemon.pid, 200),
    );
    lines.push(await filterDelay(cluster.api, filter.api));
    await filter.daemon.stop("SIGTERM");

    server = await startPlanned(cluster, 10_000);
    const cost = await costOfChange(cluster, server);
    lines.push(
      memoryLine(
        "Server's memory with 10,000 Ingresses and Services and 100,000 endpoints",
        server.pid(),
        300,
      ),
      // A quarter is what two runs at one size can differ by.
      atMost(
        "One change with 10,000, against 1,000",
        cost / smallCost,
        1.25,
        `${(cost / smallCost).toFixed(2)}× (${cost.toFixed(2)} ms of processor time)`,
      ),
    );
    return [...lines, ...(await benchAdmission(cluster, server))];
  } finally {
    await cluster.stop();
  }
}
