// The filter: from the rollout that brings it to the one that takes it away.
import { eventually, landedOn, sleep } from "../../cluster/harness/index.js";
import { statusOf } from "../../cluster/harness/status.js";
import type { Setup } from "../rig/installation.js";
import type { Column } from "../rig/results.js";
import type { Rig } from "../rig/rig.js";
import { failed, PER_SECOND, trafficRoutes, underLoad } from "../rig/traffic.js";
import { replaced, rolled, silent, unreadyAndBack } from "./pod-events.js";

// What the slowest controller takes to apply a change with its setting, with a second to spare.
const APPLY_SECONDS = 3.5;

export function filterScenario(rig: Rig): void {
  const { switch: hasSwitch, filterSetting } = rig.data;
  const sticky = hasSwitch ? "unsafe" : "needs-sidecar";
  const atRest = { stock: "no-topology", near: "honoured", sticky };
  const filtered: Setup = { sidecar: "filter" };
  let failedInRestart = 0;

  /** Counts the failures on `near` from before the rollout until the controller has taken in nearhop's edits. */
  const rollOut = async (event: string, column: Column, change: () => Promise<void>, isSwitched: boolean) => {
    const observed = await underLoad(rig, async () => {
      await change();
      await eventually(async () => expect(await rig.routes.isSwitched("near")).toBe(isSwitched));
      await rig.routes.loaded();
    });
    rig.results.record(event, "stock", failed(observed.stock));
    rig.results.record(event, column, failed(observed.near));
    expect(landedOn(observed.sticky).filter((node) => node !== "failed")).toEqual(["n4"]);
    return { stock: failed(observed.stock), near: failed(observed.near) };
  };
  // A controller's own restart can fail requests. Its gap varies by more than a second, and shows on the stock route too.
  const expectLikeRestart = ({ stock, near }: { stock: number; near: number }) => {
    expect(near).toBeLessThanOrEqual(stock + PER_SECOND / 5);
    expect(stock).toBeLessThanOrEqual(failedInRestart + PER_SECOND * 2);
  };

  beforeAll(async () => {
    await rig.reset();
    await rig.routes.put(trafficRoutes(rig));
    const observed = await underLoad(rig, () => rig.controller.restart().then(() => sleep(1000)));
    failedInRestart = failed(observed.stock);
    rig.results.record("Controller restarts, without a sidecar: failed", "stock", failedInRestart);
    if (hasSwitch)
      rig.results.record("Controller restarts, without a sidecar: failed", "switch", failed(observed.near));
  });

  test("the controller gains it under load, and the switch is withdrawn", async () => {
    const change = () => rig.controller.change(filtered);
    expectLikeRestart(await rollOut("Controller gains the filter: failed", "filter", change, false));
    await rig.expectAudited(atRest);
    const audit = await rig.audit();
    expect(audit.route("near").reasons.filter(({ action }) => action?.includes("filter"))).toEqual([]);
    expect(audit.route("near").codes).not.toContain("slow-updates");
    const [pod] = await rig.controller.pods();
    expect(pod?.metadata?.labels).not.toHaveProperty(["nearhop.dev/sidecar"]);
    if (filterSetting) expect(pod?.spec?.containers[0]?.args).toContain(filterSetting);
    expect((await statusOf(rig.cluster)).faults).toEqual({});
  });

  describe("once it runs", () => {
    beforeAll(async () => {
      await rig.controller.configure(filtered);
      await rig.routes.loaded();
    });

    test("an unready pod is drained, and gets its traffic back", async () => {
      const { drainSeconds, returnSeconds, failed, audit, lastRequests } = await unreadyAndBack(
        rig,
        "filter",
      );
      expect(failed).toBe(0);
      expect(Math.max(drainSeconds.near, returnSeconds)).toBeLessThan(APPLY_SECONDS);
      audit.expectAgreement(rig.cluster, "near", "honoured", { n1: lastRequests });
    });

    test("a silent pod is left before its silence ends", async () => {
      const { outageSeconds } = await silent(rig, "filter");
      expect(outageSeconds).toBeLessThan(APPLY_SECONDS);
    });

    test.each([
      { event: "the near pod is replaced just after another change", run: replaced },
      { event: "the backends roll", run: rolled },
    ])("$event, and no more requests fail than with stock", async ({ run }) => {
      const { near, stock } = await run(rig, "filter");
      expect(near).toBeLessThanOrEqual(stock);
      await rig.expectAudited(atRest);
    });
  });

  test("the controller loses it under load, and the route is as before", async () => {
    await rig.controller.configure(filtered);
    const change = () => rig.controller.change({});
    expectLikeRestart(
      await rollOut("Controller loses the filter: failed", "filter", change, Boolean(hasSwitch)),
    );
    await rig.expectAudited({ ...atRest, near: hasSwitch ? "honoured" : "needs-sidecar" });
  });
}
