// Each reason to hold the switch back: first as nearhop leaves the route, then with the switch set by hand.
import { failures, landedOn, service, sleep } from "../../cluster/harness/index.js";
import { resolveIn } from "../../cluster/harness/dns.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import {
  FAR_NAME,
  LOCAL_BLACK_HOLE,
  type ControllerData,
  type Extras,
  type HazardCase,
  type Outcome,
} from "../data/controller.js";
import type { Audit } from "../rig/audit.js";
import { NAMESPACE } from "../rig/backends.js";
import type { Rig } from "../rig/rig.js";
import { merged, SAME_ZONE, type RouteOptions } from "../rig/routes.js";
import { outcomeOf, TRIALS } from "./trials.js";

type Switch = NonNullable<ControllerData["switch"]>;
type NamedCase = HazardCase & { name: string };

// Several times what any controller takes to load a route.
const RELOAD_PATIENCE_MS = 8000;
// HAProxy needs a few failed checks to mark a server down.
const HEALTH_CHECK_MS = 5000;

export function hazardScenario(rig: Rig, own: Switch): void {
  const byHand = (value = "true"): Extras => ({ [`on${own.on}`]: { [own.key]: value } });
  const setup = own.hazardSettings ? { settings: own.hazardSettings } : {};
  const cases = own.hazards.map((each, index) => ({ ...each, name: `${each.code}${index}` }));
  const isContagious = ({ switched }: HazardCase) => switched === "blocks reloads";

  const routesFor = (some: NamedCase[], extras?: Extras): Record<string, RouteOptions> =>
    Object.fromEntries(
      some.map((each) => [each.name, merged(TRIALS[each.trial ?? "parallel"].route, each, extras)]),
    );
  const observe = async (some: NamedCase[]) => {
    const outcomes = new Map<string, Outcome>();
    for (const { name, trial } of some) outcomes.set(name, await outcomeOf(rig, name, trial));
    return { outcomes, audit: await rig.audit() };
  };
  const settle = () => sleep(own.checksPods ? HEALTH_CHECK_MS : 0);

  describe("on one route", () => {
    let held: Awaited<ReturnType<typeof observe>>;
    let switched: typeof held;

    beforeAll(async () => {
      await rig.reset(setup);
      const { address } = await rig.backends.on("n4");
      for (const pod of await rig.controller.pods()) resolveIn(rig.cluster, keyOf(pod), FAR_NAME, address);
      await rig.cluster.api.apply(service(`${NAMESPACE}/fallback`, { app: "web" }));
      await rig.routes.put(routesFor(cases));
      await settle();
      held = await observe(cases);
      const harmless = cases.filter((each) => !isContagious(each));
      await rig.routes.put(routesFor(harmless, byHand()));
      await settle();
      switched = await observe(harmless);
    });

    const withSwitch = async (each: NamedCase): Promise<{ outcome?: Outcome; audit: Audit }> => {
      if (!isContagious(each)) return { outcome: switched.outcomes.get(each.name), audit: switched.audit };
      await rig.routes.write(routesFor([each], byHand()));
      const outcome = await rig.routes.loaded(RELOAD_PATIENCE_MS).then(
        () => outcomeOf(rig, each.name, each.trial),
        (): Outcome => "blocks reloads",
      );
      const audit = await rig.audit();
      await rig.routes.remove(each.name);
      await rig.routes.loaded();
      return { outcome, audit };
    };

    test.each(cases)("$code: $switched", async (each) => {
      const { name, code, held: before = "every zone" } = each;
      const { outcome, audit } = await withSwitch(each);
      expect([held.outcomes.get(name), outcome]).toEqual([before, each.switched]);
      expect(held.audit.route(name)).toMatchObject({
        verdict: "unsafe",
        codes: expect.arrayContaining([code]),
      });
      expect(audit.route(name)).toMatchObject({
        verdict: verdictFor(each),
        codes: expect.arrayContaining([code]),
      });
    });
  });

  describe("between routes", () => {
    beforeEach(() => rig.reset(setup));

    const putWithSibling = (sibling: string, extras?: Extras) =>
      rig.routes.put({ pair: merged(SAME_ZONE, { sibling }, extras) });

    test("switch-value-invalid: the route is not switched", async () => {
      await rig.routes.put({ invalid: merged(SAME_ZONE, byHand("yes")) });
      const outcome = await outcomeOf(rig, "invalid");
      const { verdict, codes } = (await rig.audit()).route("invalid");
      expect([outcome, verdict]).toEqual(own.isStrict ? ["fails", "broken"] : ["every zone", "unsafe"]);
      expect(codes).toContain("switch-value-invalid");
    });

    // A switch on the Service cannot be set before the Service exists.
    if (own.on === "Ingress")
      test("service-missing: a switch that was set in advance breaks the Service that arrives", async () => {
        const { trial, spec } = LOCAL_BLACK_HOLE;
        await putWithSibling("late");
        expect((await rig.audit()).route("pair", "late").codes).toContain("service-missing");
        expect(await rig.routes.isSwitched("pair")).toBe(false);

        await rig.cluster.api.apply(service(`${NAMESPACE}/late`, { ...TRIALS[trial].route.spec, ...spec }));
        await rig.routes.loaded();
        expect(failures(await rig.send("pair", { path: "/sibling" }))).toEqual([]);
        await putWithSibling("late", byHand());
        expect(landedOn(await rig.send("pair", { path: "/sibling" }))).toEqual(["failed"]);
        expect((await rig.audit()).route("pair", "late").verdict).toBe("broken");
      });

    if (own.hazards.some(({ code, switched }) => code === "headless" && switched === "every zone")) {
      test("headless: being harmless here, it does not hold back the other routes of its Ingress", async () => {
        await rig.cluster.api.apply(
          service(`${NAMESPACE}/headless`, { app: "web", clusterIP: "None", ...SAME_ZONE.spec }),
        );
        await putWithSibling("headless");
        expect(await outcomeOf(rig, "pair")).toBe("own zone");
        const [audit, sent] = [await rig.audit(), await rig.send("pair", { path: "/sibling" })];
        expect(landedOn(sent)).toEqual(["n1", "n2", "n3", "n4"]);
        expect([audit.route("pair").verdict, audit.route("pair", "headless").verdict]).toEqual([
          "honoured",
          "unsafe",
        ]);
      });
    }

    if (!own.sharesUpstreams) return;
    test("shared-switch: the older Ingress's switch decides for a sticky sibling, whose own does nothing", async () => {
      const sibling = merged(rig.data.sticky, { service: "older" });
      await rig.routes.put({ older: SAME_ZONE });
      await rig.routes.put({ newer: merged(sibling, byHand()) });
      await rig.routes.loaded();
      expect(await rig.routes.isSwitched("older")).toBe(false);
      expect(await outcomeOf(rig, "newer")).toBe("every zone");
      const audit = await rig.audit();
      expect(audit.route("older").codes).toContain("shared-switch");
      expect(audit.route("newer").verdict).toBe("unsafe");

      await rig.routes.put({ older: merged(SAME_ZONE, byHand()), newer: sibling });
      expect(await outcomeOf(rig, "newer", "cookie")).toBe("own zone");
      expect((await rig.audit()).route("newer").verdict).toBe("honoured");
    });
  });
}

/** A route that fails at rest is broken. One that loses a feature is the user's own trade-off. */
function verdictFor({ switched, trial, held = "every zone" }: HazardCase): string {
  const needsAFault = trial === "sick near pod" || trial === "slow" || trial === "no pod";
  if ((switched === "fails" && !needsAFault) || switched === "blocks reloads") return "broken";
  return switched === held ? "unsafe" : "honoured";
}
