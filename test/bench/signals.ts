// What it costs to read the counters of many busy Services, in Traefik and its filter together.
import { readdirSync, readFileSync } from "node:fs";
import {
  backend,
  eventually,
  ingress,
  injectionFlags,
  readyPods,
  send,
  service,
  sleep,
  startCluster,
  startFilteredTraefik,
  startNearhop,
  TRAEFIK_METRICS,
  waitForRoute,
} from "../cluster/harness/index.js";
import { atMost, inParallel, type Line } from "./measure.js";

const SERVICES = 1_000;
const SECONDS = 30;
const TICKS_PER_SECOND = 100;
// Each Service gets a series for three statuses.
const PATHS = ["/", "/?flaky=1", "/?sick=n1"];

/** The processor time of Traefik and of the filter's two processes. Only this benchmark's sandbox is in sight. */
function processorSeconds(): number {
  const read = (pid: string, file: string) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, "utf8");
    } catch {
      return "";
    }
  };
  const pids = readdirSync("/proc").filter((pid) =>
    /^traefik\0|^[^\0]*node\0.*(sidecar\0filter|filtering\.js)/.test(read(pid, "cmdline")),
  );
  if (pids.length !== 3)
    throw new Error(`Found ${pids.length} processes, and not Traefik and its filter's two.`);
  const ticks = pids.flatMap((pid) => read(pid, "stat").split(") ")[1]?.split(" ").slice(11, 13) ?? []);
  return ticks.reduce((sum, each) => sum + Number(each), 0) / TICKS_PER_SECOND;
}

export async function benchSignals(): Promise<Line[]> {
  const cluster = await startCluster();
  try {
    const { api } = cluster;
    await api.applyAll(
      (["n1", "n3"] as const).map((node) =>
        backend("Deployment", `default/web-${node}`, { app: "web", node }),
      ),
    );
    await readyPods(cluster, "default/web", 2);
    const server = await startNearhop(cluster, injectionFlags(["ingress/traefik"]));
    const [{ url, address }] = await startFilteredTraefik(cluster, {
      node: "n1",
      classes: ["traefik"],
      args: TRAEFIK_METRICS,
      isThrottled: true,
    });
    await server.remove();
    await inParallel(0, SERVICES, async (index) => {
      await api.create(
        service(`default/app-${index}`, { app: "web", trafficDistribution: "PreferSameNode" }),
      );
      await api.create(ingress(`default/app-${index}`, { ingressClassName: "traefik" }));
    });
    await inParallel(0, SERVICES, async (index) => {
      const host = `app-${index}.test`;
      await waitForRoute({ url, host }, { timeoutMs: 180_000, intervalMs: 1000 });
      for (const path of PATHS) await send({ url, host, path });
    });
    await eventually(async () => {
      const { body } = await send({ url: `http://${address}:10781/metrics`, timeoutMs: 10_000 });
      const counted = body.match(/^nearhop_sidecar_requests_total.*zone="own"/gm)?.length ?? 0;
      if (counted < SERVICES) throw new Error(`The filter has counted only ${counted} Services.`);
    });
    await sleep(10_000);
    const before = processorSeconds();
    await sleep(SECONDS * 1000);
    const percent = ((processorSeconds() - before) / SECONDS) * 100;
    return [
      atMost(
        `Reading the counters of ${SERVICES} Services`,
        percent,
        5,
        `${percent.toFixed(1)}% of a core`,
        "%",
      ),
    ];
  } finally {
    await cluster.stop();
  }
}
