// Steady traffic and churn under faults. Usage: main.js [--record] [MINUTES]
import { parseArgs } from "node:util";
import { median, residentMb } from "../bench/measure.js";
import { eventually, landedOn, load, runNearhop, sleep, startLoad } from "../cluster/harness/index.js";
import { markdownOf, record } from "../results/page.js";
import { churn } from "./churn.js";
import { FAULTS } from "./faults.js";
import { sidecarPid, socketsOf } from "./processes.js";
import { MEANS, setStage, type Means } from "./stage.js";
import { tally, total, type Strike } from "./tally.js";

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { record: { type: "boolean" } },
});
const durationMs = Number(positionals[0] ?? 10) * 60_000;
const FAULT_GAP_MS = 8_000;
const SIDECARS = ["filter", "proxy"] as const;
// A heap grows and shrinks between collections, and a pool keeps a few idle connections.
const ALLOWED = { growth: 1.2, sockets: 10 };

const stage = await setStage();
const { cluster, server, targets, struck } = stage;
const start = Date.now();
const stopping = new AbortController();
const churning = churn(cluster, stopping.signal);
// A new connection each time, so that each request is sent to a replica that is ready then.
const steady = (means: Means) =>
  startLoad({ ...targets[means], perSecond: 40, keepAlive: false, durationMs: Infinity });
const loads = { stock: steady("stock"), filter: steady("filter"), proxy: steady("proxy") };
const strikes: Strike[] = [{ fault: { name: "none" }, at: start }];
const usage: Record<string, { mb: number; sockets: number }[]> = { server: [], filter: [], proxy: [] };

async function noteUsage(): Promise<void> {
  for (const name of ["server", ...SIDECARS] as const) {
    const pid = name === "server" ? server.pid() : await sidecarPid(cluster, struck[name]);
    usage[name]?.push({ mb: residentMb(pid), sockets: socketsOf(pid) });
  }
}

// Kills come only in the first third: a leak shows in a process that lives.
while (Date.now() - start < durationMs) {
  for (const fault of FAULTS) {
    const isEarly = Date.now() - start < durationMs / 3;
    if (Date.now() - start >= durationMs || (fault.isKill && !isEarly)) continue;
    await sleep(FAULT_GAP_MS);
    if (!isEarly) await noteUsage();
    console.log(`${Math.round((Date.now() - start) / 1000)} s: ${fault.name}`);
    strikes.push({ fault, at: Date.now() });
    await fault.cause(stage);
  }
}
await sleep(FAULT_GAP_MS);
stopping.abort();
const { written, refusals, lost } = await churning;
const [stock, filter, proxy] = await Promise.all([
  loads.stock.stop(),
  loads.filter.stop(),
  loads.proxy.stop(),
]);

const settled = await eventually(
  async () => {
    const { edits, routes } = JSON.parse((await runNearhop(cluster, ["audit", "-o", "json"])).stdout) as {
      edits: object[];
      routes: object[];
    };
    if (edits.length > 0) throw new Error(`${edits.length} edits are still due`);
    for (const means of SIDECARS)
      if (landedOn(await load(targets[means])).join() !== "n1")
        throw new Error(`${means} does not keep to n1`);
    return {
      holds: routes.length > 2,
      text: `no edit is due on ${routes.length} routes, and requests stay on n1`,
    };
  },
  { timeoutMs: 90_000, intervalMs: 2_000 },
).catch((error: unknown) => ({ holds: false, text: String(error) }));
await cluster.stop();

const tallyOf = (means: Means) => tally(strikes, { stock, filter, proxy }, means);
const failedAfter = (name: string) =>
  MEANS.map((means) => {
    const { failed, requests } = tallyOf(means).get(name) ?? total([]);
    return `${failed} of ${requests}`;
  });
const table = markdownOf([
  ["Failed requests after", ...MEANS],
  ...[...new Set(strikes.map(({ fault }) => fault.name))].map((name) => [name, ...failedAfter(name)]),
]);
console.log(table);
if (values.record) await record({ soak: table });
const checks: [boolean, string][] = [
  [
    written > 0 && refusals.length === 0,
    `${written} writes, ${refusals.length} refused, ${lost} lost while the API was down ${refusals[0] ?? ""}`,
  ],
  ...SIDECARS.map((means): [boolean, string] => {
    const { requests, failed, excusedByStock, excusedByLimit } = total([...tallyOf(means).values()]);
    return [
      requests > 0 && failed === excusedByStock + excusedByLimit,
      `${means}: ${failed} of ${requests} requests failed; excused: ${excusedByStock} as stock failed as many, ${excusedByLimit} by a stated limit`,
    ];
  }),
  [settled.holds, `settled: ${settled.text}`],
  ...Object.entries(usage).map(([name, points]): [boolean, string] => {
    const third = Math.ceil(points.length / 3);
    const ends = (key: "mb" | "sockets") =>
      [points.slice(0, third), points.slice(-third)].map((part) => median(part.map((point) => point[key])));
    const [[mbBefore = NaN, mbAfter = NaN], [socketsBefore = NaN, socketsAfter = NaN]] = [
      ends("mb"),
      ends("sockets"),
    ];
    const isFlat =
      points.length >= 3 &&
      mbAfter <= mbBefore * ALLOWED.growth &&
      socketsAfter <= socketsBefore + ALLOWED.sockets;
    return [isFlat, `${name}: ${mbBefore} to ${mbAfter} MB, ${socketsBefore} to ${socketsAfter} sockets`];
  }),
];
for (const [holds, text] of checks) console.log(`${holds ? "ok    " : "FAILED"} ${text}`);
process.exit(checks.every(([holds]) => holds) ? 0 : 1);
