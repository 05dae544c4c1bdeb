// With nothing set but `sidecar.inject`, a fault of the near pods costs fewer requests than it does stock.
import {
  backend,
  breakBackend,
  deletePod,
  dropPacketsTo,
  eventually,
  landedOn,
  readyPods,
  sentBetween,
  signalFiltering,
  sleep,
  type Undo,
} from "../../cluster/harness/index.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import { statusOf } from "../../cluster/harness/status.js";
import { NAMESPACE } from "../rig/backends.js";
import { Pair, type Compared } from "../rig/pair.js";
import type { Column } from "../rig/results.js";
import type { Rig } from "../rig/rig.js";
import { SAME_NODE } from "../rig/routes.js";

const PER_SECOND = 40;
export const FAULT_SECONDS = 30;
const WARM_MS = 2000;

export function expectBetterThanStock({ stock, near }: Compared, perSecond = PER_SECOND): void {
  expect(near).toBeLessThanOrEqual(Math.max(stock / 2, 3 * perSecond));
}

export async function lasting(fault: () => Promise<Undo>): Promise<void> {
  await sleep(WARM_MS);
  const undo = await fault();
  await sleep(FAULT_SECONDS * 1000);
  await undo();
}

const loadOn = async (rig: Rig, path = "/") => ({ url: await rig.url(), perSecond: PER_SECOND, path });
const controllerPods = async (rig: Rig) => (await rig.controller.pods()).map(keyOf);

async function signalOf(rig: Rig): Promise<string | undefined> {
  const { passed } = await statusOf(rig.cluster);
  return Object.entries(passed).find(([id]) => id.startsWith("sidecar/"))?.[1];
}

export function givingWayScenario(rig: Rig): void {
  const nearPod = async () => (await rig.backends.on("n1")).key;

  beforeAll(() => rig.reset({ sidecar: "filter" }));

  test.each([
    { how: "hangs", fault: async () => breakBackend(rig.cluster, await nearPod(), "hang") },
    { how: "is silent", fault: async () => dropPacketsTo(rig.cluster, await nearPod()) },
  ])("a lone near pod $how", async ({ how, fault }) => {
    const pair = await Pair.of(rig, "web", SAME_NODE);
    expectBetterThanStock(
      await pair.during(`A lone near pod ${how}`, await loadOn(rig), () => lasting(fault)),
    );
  });

  test("the near pod is replaced by one that listens late", async () => {
    const { api } = rig.cluster;
    const late = backend("Deployment", `${NAMESPACE}/late`, {
      app: "late",
      node: "n1",
      container: { readinessProbe: undefined },
    });
    late.spec?.template?.spec?.containers[0]?.env?.push({ name: "LISTEN_AFTER_MS", value: "1500" });
    await api.applyAll([
      late,
      backend("Deployment", `${NAMESPACE}/prompt`, { app: "late", node: "n3", replicas: 3 }),
    ]);
    const nearOne = async () =>
      (await readyPods(rig.cluster, `${NAMESPACE}/late`, 4)).find(({ node }) => node === "n1")?.key ?? "";
    await nearOne();
    const pair = await Pair.of(rig, "late", SAME_NODE);
    await eventually(async () =>
      expect(landedOn(await rig.send(pair.name, { requests: 20 }))).toEqual(["n1"]),
    );

    const { near, stock } = await pair.during(
      "The near pod is replaced by one that listens late",
      await loadOn(rig),
      async () => {
        await deletePod(rig.cluster, await nearOne());
        await sleep(6000);
      },
    );
    for (const name of ["late", "prompt"]) await api.delete("Deployment", `${NAMESPACE}/${name}`);
    expect(near).toBeLessThanOrEqual(stock);
  });

  test("the filtering process stalls for 6 s as the near pod goes", async () => {
    const [pair, pods] = [await Pair.of(rig, "web", SAME_NODE), await controllerPods(rig)];
    const signal = (name: "STOP" | "CONT") =>
      Promise.all(pods.map((pod) => signalFiltering(rig.cluster, pod, name)));
    const { near } = await pair.during(
      "The filter stalls for 6 s as the near pod goes",
      await loadOn(rig),
      async () => {
        const going = await nearPod();
        await signal("STOP");
        await Promise.all([deletePod(rig.cluster, going), sleep(6000)]).finally(() => signal("CONT"));
        await rig.backends.settled();
        await sleep(4000);
      },
    );
    expect(near).toBeLessThanOrEqual(PER_SECOND);
    await eventually(async () =>
      expect(landedOn(await rig.send(pair.name, { requests: 20 }))).toEqual(["n1"]),
    );
  });

  const { counterSettings } = rig.data;
  if (counterSettings)
    test("status says that the counters are off, and how to turn them on", async () => {
      expect(await signalOf(rig)).toContain(counterSettings.join());
    });
  describe("with the controller's counters", () => countersScenario(rig, counterSettings));
}

function countersScenario(rig: Rig, settings: string[] | undefined): void {
  const column: Column = settings ? "filter and counters" : "filter";

  beforeAll(() => rig.reset({ sidecar: "filter", ...(settings && { settings }) }));

  test.each([
    { title: "Nothing is wrong", path: "/" },
    { title: "2% of requests fail on every pod", path: "/?flaky=50" },
  ])("$title", async ({ title, path }) => {
    const pair = await Pair.of(rig, "web", SAME_NODE, column);
    const { near, stock, samples } = await pair.during(
      title,
      { ...(await loadOn(rig, path)), perSecond: 100 },
      () => sleep(8000),
    );
    const stayed = samples.filter(({ node }) => node === "n1").length / samples.length;
    rig.results.record(`${title}: % that stays near`, column, Math.round(stayed * 100));
    // Each of four pods has up to 49 requests left over before its next failure.
    expect(near).toBeLessThanOrEqual(path === "/" ? stock : stock + 4);
    expect(stayed).toBeGreaterThanOrEqual(0.95);
  });

  test("a lone near pod answers 500, and gets its requests back once it is well", async () => {
    const pair = await Pair.of(rig, "web", SAME_NODE, column);
    const fault = async () => breakBackend(rig.cluster, (await rig.backends.on("n1")).key, "500");
    const compared = await pair.during("A lone near pod answers 500", await loadOn(rig), () =>
      lasting(fault).then(() => sleep(16_000)),
    );
    expectBetterThanStock(compared);
    expect(landedOn(sentBetween(compared.samples, Date.now() - 1000))).toEqual(["n1"]);
    const logs = (await controllerPods(rig)).map((pod) => rig.cluster.kubelet.logs(pod, "nearhop"));
    expect(logs.join("\n")).toMatch(new RegExp(`${pair.name}".*"to":"widened".*near pods fail`));
    expect(await signalOf(rig)).toContain("It sees which requests fail.");
  });
}
