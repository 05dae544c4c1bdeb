// The switch's price, and each remedy for it.
import { dropPacketsTo, eventually, failures, load, sleep } from "../../cluster/harness/index.js";
import type { ControllerData, Remedy } from "../data/controller.js";
import type { Rig } from "../rig/rig.js";
import { hostOf, merged, SAME_NODE } from "../rig/routes.js";
import { PER_SECOND, trafficRoutes } from "../rig/traffic.js";
import { HOLD_SECONDS, replaced, rolled, silent, unreadyAndBack } from "./pod-events.js";

type Switch = NonNullable<ControllerData["switch"]>;

const OTHERS = { stock: "no-topology", sticky: "unsafe" };
// A request can be sent on a pooled connection just as its pod closes it.
const CLOSING_RACE = 3;
// Longer than any remedy lets a pooled connection live.
const WEBSOCKET_MS = 4000;
// Three checks, each 2 s after the last one timed out.
const MARKED_DOWN_MS = 16_000;

export function switchScenario(rig: Rig, { checksPods }: Switch): void {
  // New Services have new ClusterIPs, so no test inherits another's pooled connections.
  beforeEach(async () => {
    await rig.reset();
    await rig.routes.put(trafficRoutes(rig));
    await rig.expectAudited({ near: "honoured" });
  });

  test("an unready pod keeps its traffic, which audit gives as a cost", async () => {
    await rig.expectAudited(OTHERS);
    const { drainSeconds, failed, audit } = await unreadyAndBack(rig, "switch");
    expect(failed).toBe(0);
    expect(drainSeconds.stock).toBeLessThan(HOLD_SECONDS - 2);
    expect(drainSeconds.near).toBeGreaterThan(HOLD_SECONDS - 1);
    expect(audit.action("near", "pooled-connections")).toBeDefined();
  });

  test("the backends roll", async () => {
    const { near, stock } = await rolled(rig, "switch");
    expect(near).toBeLessThanOrEqual(stock + CLOSING_RACE);
    await rig.expectAudited(OTHERS);
  });

  test("a silent pod fails nearly every request, which audit gives as a cost", async () => {
    const { failed } = await silent(rig, "switch");
    expect(failed.near).toBeGreaterThan(PER_SECOND * (HOLD_SECONDS - 3));
    const { codes } = (await rig.audit()).route("near");
    expect(codes).toContain("single-near-pod");
    expect(codes.includes("lost-health-checks")).toBe(checksPods);
  });

  test("the near pod is replaced just after another change", async () => {
    const { near, stock } = await replaced(rig, "switch");
    expect(near).toBeLessThanOrEqual(stock + CLOSING_RACE);
    await rig.expectAudited(OTHERS);
  });
}

export function remedyScenario(rig: Rig, { remedies }: Switch): void {
  const cases = remedies.map((remedy, index) => ({ remedy, isAdvised: index === 0, words: wordsOf(remedy) }));

  test.each(cases)(
    "$words drains an unready pod, and ends audit's warning",
    async ({ remedy, isAdvised, words }) => {
      const { settings, breaksWebSockets, ...extras } = remedy;
      const plain = trafficRoutes(rig);
      await rig.reset();
      await rig.routes.write(plain);
      const before = await eventually(async () => {
        const audit = await rig.audit();
        expect(audit.route("near").verdict).toBe("honoured");
        return audit;
      });
      if (isAdvised) expect(before.action("near", "pooled-connections")).toContain(words);

      await rig.controller.configure(settings ? { settings } : {});
      await rig.routes.put(trafficRoutes(rig, extras));
      const { webSocket: url } = await rig.controller.entry();
      const held = await load({ url, host: hostOf("near-ws"), requests: 1, holdMs: WEBSOCKET_MS });
      expect(failures(held)).toHaveLength(breaksWebSockets ? 1 : 0);
      if (breaksWebSockets) await rig.routes.put({ "near-ws": plain["near-ws"] ?? {} });

      const unready = await unreadyAndBack(rig, isAdvised ? "switch and remedy" : undefined);
      expect(unready.failed).toBe(0);
      unready.audit.expectAgreement(rig.cluster, "near", "honoured", { n1: unready.lastRequests });
      await rig.expectAudited({ near: "honoured" });
      expect(unready.audit.route("near").codes).not.toContain("pooled-connections");
      if (!isAdvised) return;

      const { failed } = await silent(rig, "switch and remedy");
      expect(failed.near).toBeGreaterThan(PER_SECOND * (HOLD_SECONDS - 3));
    },
  );
}

export function checkRemedyScenario(rig: Rig, remedy: Remedy): void {
  test(`${wordsOf(remedy)} brings the route back as soon as a silent pod is`, async () => {
    await rig.reset();
    await rig.routes.put({ checked: SAME_NODE, unchecked: merged(SAME_NODE, remedy) });
    const audit = await rig.audit();
    expect(audit.action("checked", "lost-health-checks")).toContain(wordsOf(remedy));
    expect(audit.action("unchecked", "lost-health-checks")).not.toContain(wordsOf(remedy));

    const undo = await dropPacketsTo(rig.cluster, (await rig.backends.on("n1")).key);
    await sleep(MARKED_DOWN_MS);
    await undo();
    const [checked, unchecked] = await Promise.all([rig.send("checked"), rig.send("unchecked")]);
    expect(checked.map(({ status }) => status)).toContain(503);
    expect(failures(unchecked)).toEqual([]);
  });
}

/** As audit spells it. */
function wordsOf({ settings = [], onIngress = {} }: Remedy): string {
  return [...settings, ...Object.entries(onIngress).map(([key, value]) => `${key}: "${value}"`)].join(
    " and ",
  );
}
