// With nothing set but `sidecar.inject`, a fault of the near pods costs fewer requests than it does stock.
import { deletePod, landedOn, sentBetween, signalFiltering, sleep } from "../../cluster/harness/index.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import { statusOf } from "../../cluster/harness/status.js";
import { Pair, type Compared } from "../rig/pair.js";
import type { Column } from "../rig/results.js";
import type { Rig } from "../rig/rig.js";
import { SAME_NODE } from "../rig/routes.js";
import { CALM, NearFaults, PER_SECOND, shareNear } from "./near-faults.js";

export function expectBetterThanStock({ stock, near }: Compared): void {
  expect(near).toBeLessThanOrEqual(Math.max(stock / 2, 3 * PER_SECOND));
}

const controllerPods = async (rig: Rig) => (await rig.controller.pods()).map(keyOf);

async function signalOf(rig: Rig): Promise<string | undefined> {
  const { passed } = await statusOf(rig.cluster);
  return Object.entries(passed).find(([id]) => id.startsWith("sidecar/"))?.[1];
}

export function givingWayScenario(rig: Rig): void {
  const faults = new NearFaults(rig, "web", (app) => Pair.of(rig, app, SAME_NODE));

  beforeAll(() => rig.reset({ sidecar: "filter" }));

  test.each(["hangs", "is silent"] as const)("a lone near pod %s", async (how) => {
    expectBetterThanStock(await faults.unanswered(how));
  });

  test("the near pod is replaced by one that listens late", async () => {
    const { near, stock } = await faults.replacedByLateOne();
    expect(near).toBeLessThanOrEqual(stock);
  });

  test("the filtering process stalls for 6 s as the near pod goes", async () => {
    const [pair, pods] = [await Pair.of(rig, "web", SAME_NODE), await controllerPods(rig)];
    const signal = (name: "STOP" | "CONT") =>
      Promise.all(pods.map((pod) => signalFiltering(rig.cluster, pod, name)));
    const { near } = await faults.during(pair, "The filter stalls for 6 s as the near pod goes", async () => {
      const going = await faults.nearPod();
      await signal("STOP");
      await Promise.all([deletePod(rig.cluster, going), sleep(6000)]).finally(() => signal("CONT"));
      await rig.backends.settled();
      await sleep(4000);
    });
    expect(near).toBeLessThanOrEqual(PER_SECOND);
    await faults.landsNear(pair);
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
  const faults = new NearFaults(rig, "web", (app) => Pair.of(rig, app, SAME_NODE, column));

  beforeAll(() => rig.reset({ sidecar: "filter", ...(settings && { settings }) }));

  test.each(CALM)("$title", async (calm) => {
    const { near, stock, samples } = await faults.calm(calm);
    // Each of four pods has up to 49 requests left over before its next failure.
    expect(near).toBeLessThanOrEqual(calm.path === "/" ? stock : stock + 4);
    expect(shareNear(samples)).toBeGreaterThanOrEqual(0.95);
  });

  test("a lone near pod answers 500, and gets its requests back once it is well", async () => {
    const compared = await faults.answers500();
    expectBetterThanStock(compared);
    expect(landedOn(sentBetween(compared.samples, Date.now() - 1000))).toEqual(["n1"]);
    const logs = (await controllerPods(rig)).map((pod) => rig.cluster.kubelet.logs(pod, "nearhop"));
    expect(logs.join("\n")).toMatch(new RegExp(`${compared.route}".*"to":"widened".*near pods fail`));
    expect(await signalOf(rig)).toContain("It sees which requests fail.");
  });
}
