// A controller pod in each zone, before backends of limited capacity at 1/1/4: first stock, then with each sidecar.
import { failures, sleep, startLoad } from "../../cluster/harness/index.js";
import {
  CAP,
  CAPPED,
  expectForecast,
  expectShare,
  expectTraced,
  measure,
  pathAt,
  SKEWED,
  SKEWED_PODS,
  UNCAPPED,
  type Measured,
} from "../../cluster/harness/load-cap.js";
import { NAMESPACE } from "../rig/backends.js";
import type { Column } from "../rig/results.js";
import type { Rig } from "../rig/rig.js";
import { hostOf, merged, SAME_ZONE } from "../rig/routes.js";
import { countUpdates } from "../rig/updates.js";
import { Zonal } from "../rig/zonal.js";

const APP = "limited";
const STOCK = { spec: { selector: { app: APP } } };
const ROUTES = {
  stock: STOCK,
  uncapped: merged(STOCK, SAME_ZONE, { onService: UNCAPPED }),
  capped: merged(STOCK, SAME_ZONE, { onService: CAPPED }),
};
// Without a cap a lone pod takes two even shares, which it bears at the first and not at the second.
const [LIGHT, HEAVY] = [0.42, 0.7];
const MEASURE_MS = 8000;

const percent = (share: number) => Math.round(share * 100);

export function loadCapScenario(rig: Rig): void {
  // Random picks stray from even shares, and their bursts can pass a pod's capacity.
  const { balancesAtRandom } = rig.data;
  const tolerance = balancesAtRandom ? 0.09 : undefined;
  const expectBorne = ({ failed, sent }: Measured) =>
    expect(failed).toBeLessThanOrEqual(balancesAtRandom ? sent / 40 : 0);
  const zonal = new Zonal(rig, APP);
  const peersSettled = () => zonal.peersSettled().then(() => sleep(rig.data.busyMs));

  const atRest = async (name: keyof typeof ROUTES, column: Column, utilisation: number) => {
    const options = { host: hostOf(name), path: pathAt(utilisation), durationMs: MEASURE_MS };
    const measured = await measure(rig.cluster, await rig.controller.entries(), options);
    rig.results.record(
      `1/1/4 at ${percent(utilisation)}% of capacity: failed of ${measured.sent}`,
      column,
      measured.failed,
    );
    rig.results.record("1/1/4: % that leaves the zone", column, percent(measured.leavesZone));
    rig.results.record("1/1/4: busiest pod, in even shares", column, Number(measured.busiest.toFixed(2)));
    return measured;
  };

  const during = async (event: string, column: Column, change: () => Promise<unknown>) => {
    const common = await zonal.loadAt(LIGHT);
    const start = (name: string) => startLoad({ ...common, host: hostOf(name), durationMs: 600_000 });
    const [stock, capped] = [start("stock"), start("capped")];
    await change().finally(() => Promise.all([stock.stop(), capped.stop()]));
    const failed = { stock: failures(stock.samples), capped: failures(capped.samples) };
    rig.results.record(`${event}: sent`, column, capped.samples.length);
    rig.results.record(`${event}: failed on the route that asks for nothing`, column, failed.stock.length);
    rig.results.record(`${event}: failed`, column, failed.capped.length);
    return failed;
  };
  const expectNoWorse = ({ stock, capped }: Awaited<ReturnType<typeof during>>) =>
    expect(capped.slice(stock.length)).toEqual([]);

  const backendsBecome = async (...layouts: (typeof SKEWED)[]) => {
    for (const counts of layouts) {
      await zonal.deploy(counts);
      await sleep(rig.data.busyMs);
    }
  };
  const controllerRolls = (column: Column) =>
    during("1/1/4, controller rolls", column, () => rig.controller.restart().then(peersSettled));
  const backendsScale = (column: Column) =>
    during("1/1/4, backends scale to 2/1/6 and back", column, () =>
      backendsBecome({ ...SKEWED, n1: 2, n4: 6 }, SKEWED),
    );
  const backendsRoll = (column: Column) =>
    during("1/1/4, backends roll", column, () => zonal.roll(SKEWED).then(() => sleep(rig.data.busyMs)));

  beforeAll(async () => {
    await rig.reset({ replicas: 3 });
    await zonal.deploy(SKEWED);
    await rig.routes.put({ stock: ROUTES.stock, capped: ROUTES.capped });
    await sleep(rig.data.busyMs);
  });

  test("without a sidecar, a capped route gets no switch, and is served as by stock", async () => {
    expect((await rig.controller.entries()).map(({ zone }) => zone)).toEqual(["a", "b", "c"]);
    for (const utilisation of [LIGHT, HEAVY]) {
      const measured = await atRest("stock", "stock", utilisation);
      expectBorne(measured);
      expectShare("What leaves the zone", measured.leavesZone, 2 / 3, tolerance);
    }
    expect(await rig.routes.isSwitched("capped")).toBe(false);
    expect((await rig.audit()).route("capped").verdict).toBe("needs-sidecar");
    // For the table only.
    for (const event of [controllerRolls, backendsScale, backendsRoll]) await event("stock");
  });

  const hasProxy = rig.data.isProxied ?? rig.data.id === "traefik";
  describe.each(hasProxy ? (["filter", "proxy"] as const) : (["filter"] as const))(
    "and the %s",
    (sidecar) => {
      const column = `${sidecar} and cap` as const;

      beforeAll(async () => {
        await rig.controller.configure({ replicas: 3, sidecar });
        await rig.routes.put(ROUTES);
        await peersSettled();
      });

      test("none fails and a third leaves the zone, as audit and trace say", async () => {
        const [light, uncapped] = await Promise.all([
          atRest("capped", column, LIGHT),
          atRest("uncapped", sidecar, LIGHT),
        ]);
        const capped = await atRest("capped", column, HEAVY);
        const audit = await rig.audit();

        expect(light.failed).toBe(0);
        expectBorne(capped);
        expectShare("What leaves the zone", capped.leavesZone, 1 / 3, tolerance);
        expectShare(
          "The busiest pod's excess",
          Math.max(0, capped.busiest - CAP) / SKEWED_PODS,
          0,
          tolerance,
        );
        expect(audit.route("capped").verdict).toBe("honoured");
        expectForecast(audit.route("capped"), capped, tolerance);
        expectForecast(audit.route("uncapped"), uncapped, tolerance);
        await expectTraced(rig.cluster, `${NAMESPACE}/capped`, await rig.controller.entries());
      });

      test("the controller rolls, and no more requests fail than on the stock route", async () => {
        expectNoWorse(await controllerRolls(column));
        const options = { host: hostOf("capped"), durationMs: MEASURE_MS };
        expectShare(
          "What leaves the zone",
          (await measure(rig.cluster, await rig.controller.entries(), options)).leavesZone,
          1 / 3,
          tolerance,
        );
      });

      test("backends scale and roll, and no request fails", async () => {
        expect((await backendsScale(column)).capped).toEqual([]);
        expect((await backendsRoll(column)).capped).toEqual([]);
      });

      // The relay shows no EndpointSlices, and Envoy never reloads.
      if (sidecar === "filter" && !rig.data.dataPlane)
        test("a controller pod that comes or goes costs each of the others two changes at most", async () => {
          for (const [event, replicas] of [
            ["comes", 4],
            ["goes", 3],
          ] as const) {
            const counters = new Map<string, Awaited<ReturnType<typeof countUpdates>>>();
            for (const { pod } of await rig.controller.entries())
              counters.set(pod, await countUpdates(rig, pod, "capped"));
            await rig.controller.change({ replicas, sidecar });
            await peersSettled();
            const stayed = (await rig.controller.entries()).flatMap(({ pod }) => counters.get(pod) ?? []);
            const updates = await Promise.all(stayed.map((count) => count()));
            for (const { changes, reloads } of updates) {
              rig.results.record(`1/1/4, a controller pod ${event}: changes for each other`, column, changes);
              if (rig.data.reloadLine)
                rig.results.record(
                  `1/1/4, a controller pod ${event}: reloads of each other`,
                  column,
                  reloads,
                );
            }
            expect(updates).toHaveLength(3);
            expect(updates.filter(({ changes, reloads }) => changes > 2 || reloads > 2)).toEqual([]);
          }
        });
    },
  );
}
