// What each means does to traffic: four pods on four nodes, PreferSameNode, and Traefik on n1.
import {
  backend,
  deletePod,
  eventually,
  failures,
  ingress,
  injectionFlags,
  load,
  readyPods,
  restartContainer,
  sentBetween,
  service,
  setBackendReady,
  shares,
  sidecarRights,
  sleep,
  startCluster,
  startLoad,
  startNearhop,
  startTraefik,
  waitForRoute,
  type Cluster,
  type LoadOptions,
} from "../cluster/harness/index.js";

export const MEANS = ["stock", "switch", "proxy", "filter"] as const;
export type Means = (typeof MEANS)[number];

export interface Behaviour {
  ownNode: number;
  ownNodeAfterReplacement: number;
  /** Infinity if it never stopped. */
  unreadySeconds: number;
  gracefulStop: { failed: number; sent: number };
  crash: { failed: number; sent: number };
  /** The busier pod's part of what the two near pods got. */
  split: number;
}

const NEAR = "default/near";
const UNREADY_WATCH_MS = 5_000;
const countFailures = (samples: Parameters<typeof failures>[0]) => ({
  failed: failures(samples).length,
  sent: samples.length,
});

async function install(cluster: Cluster, means: Means): Promise<{ target: LoadOptions; controller: string }> {
  const { api } = cluster;
  if (means !== "stock") await startNearhop(cluster, injectionFlags());
  const hasSidecar = means === "proxy" || means === "filter";
  if (hasSidecar) await api.applyAll(sidecarRights("ingress/traefik"));
  const sidecar = hasSidecar && {
    labels: { "nearhop.dev/sidecar": means },
    annotations: { "nearhop.dev/front": "*" },
  };
  const [{ key, address }] = await startTraefik(cluster, { node: "n1", classes: ["traefik"], ...sidecar });
  await api.applyAll([
    ...(["n2", "n3", "n4"] as const).map((node) =>
      backend("Pod", `default/on-${node}`, { app: "web", node }),
    ),
    service("default/web", { trafficDistribution: "PreferSameNode" }),
    ingress("default/web", { ingressClassName: "traefik" }),
  ]);
  const port = (await api.get("Pod", key)).spec?.containers[0]?.ports?.find(
    ({ name }) => name === "web",
  )?.containerPort;
  return { target: { url: `http://${address}:${port}`, host: "web.test" }, controller: key };
}

export async function behaviourOf(means: Means): Promise<Behaviour> {
  const cluster = await startCluster();
  try {
    const { api, kubelet } = cluster;
    const { target, controller } = await install(cluster, means);
    const addNear = (key = NEAR) => api.apply(backend("Pod", key, { app: "web", node: "n1" }));
    // Each scenario starts from ready pods and an empty connection pool.
    const reset = async (pods = 4) => {
      await addNear();
      await readyPods(cluster, "default/web", pods);
      await restartContainer(cluster, controller, "traefik");
      await sleep(2_000);
      await waitForRoute(target);
    };
    const underLoad = async (options: Partial<LoadOptions>, disturb: () => Promise<unknown>) => {
      const steady = startLoad({ ...target, ...options });
      await sleep(1_000);
      await disturb();
      return steady.stop();
    };

    await reset();
    const ownNode = shares(await load({ ...target, requests: 2_000 })).n1 ?? 0;
    const replaced = await underLoad({}, async () => {
      await deletePod(cluster, NEAR);
      await addNear();
      await readyPods(cluster, "default/web", 4);
      await sleep(5_000);
    });
    const ownNodeAfterReplacement = shares(sentBetween(replaced, Date.now() - 2_000)).n1 ?? 0;

    await reset();
    let unreadyAt = 0;
    const unready = await underLoad({}, async () => {
      await setBackendReady(cluster, NEAR, false);
      await readyPods(cluster, "default/web", 3);
      unreadyAt = Date.now();
      await sleep(UNREADY_WATCH_MS);
    });
    const lastMs = Math.max(0, (unready.findLast(({ node }) => node === "n1")?.at ?? 0) - unreadyAt);
    await setBackendReady(cluster, NEAR, true);

    await reset();
    const saturating = { method: "POST", body: "x", connections: 32, pauseMs: 0 };
    const stopped = await underLoad(saturating, () => deletePod(cluster, NEAR).then(() => sleep(1_000)));

    await reset();
    const crashed = await underLoad({ pauseMs: 50 }, async () => {
      await kubelet.kill(NEAR, { noticed: false });
      await sleep(10_000);
    });
    await api.delete("Pod", NEAR, { gracePeriodSeconds: 0 });
    await eventually(() => readyPods(cluster, "default/web", 3));

    await addNear("default/second");
    await reset(5);
    // The filter keeps a crashed address hidden for 10 s, and a new pod may have been given it.
    await eventually(async () => {
      if (!shares(await load({ ...target, connections: 32 }), "pod").near)
        throw new Error("The near pod gets no requests.");
    });
    const { near = 0, second = 0 } = shares(
      await load({ ...target, connections: 32, requests: 5_000 }),
      "pod",
    );
    return {
      ownNode,
      ownNodeAfterReplacement,
      unreadySeconds: lastMs > UNREADY_WATCH_MS - 500 ? Infinity : lastMs / 1000,
      gracefulStop: countFailures(stopped),
      crash: countFailures(crashed),
      split: Math.max(near, second) / (near + second),
    };
  } finally {
    await cluster.stop();
  }
}

export function behaviourRows(results: Record<Means, Behaviour>): string[][] {
  const percent = (share: number) => Math.round(share * 100);
  const rows: [string, (result: Behaviour) => string][] = [
    ["Requests on the controller's own node", ({ ownNode }) => `${percent(ownNode)}%`],
    [
      "The same, 5 s after that node's pod was replaced with a gap",
      (each) => `${percent(each.ownNodeAfterReplacement)}%`,
    ],
    [
      "A pod turns unready but answers: it gets requests for",
      ({ unreadySeconds: s }) => (s === Infinity ? "the whole run" : `${s.toFixed(1)} s`),
    ],
    [
      "Graceful stop under saturating POSTs: failed",
      ({ gracefulStop: { failed, sent } }) => `${failed} of ${sent}`,
    ],
    ["Near pod killed, readiness 10 s late: failed", ({ crash: { failed, sent } }) => `${failed} of ${sent}`],
    ["Two near pods, 32 connections", ({ split }) => `${percent(split)}/${100 - percent(split)}`],
  ];
  return [
    ["", ...MEANS],
    ...rows.map(([what, show]) => [what, ...MEANS.map((means) => show(results[means]))]),
  ];
}
