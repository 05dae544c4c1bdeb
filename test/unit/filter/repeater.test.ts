import { afterEach, describe, expect, jest, test } from "@jest/globals";
import { Repeater, restamp } from "../../../sidecar/filter/repeater.js";
import { until } from "../support/mock-api.js";
import { endpoint, ingress, service, slice } from "../support/objects.js";
import { RunningFilter } from "./running.js";
import type { WireEvent } from "../support/upstream.js";
import { pod, podsIn } from "./viewing.js";

describe("Repeater", () => {
  afterEach(() => void jest.useRealTimers());

  function repeaterAt(now: number) {
    jest.useFakeTimers({ now });
    const repeats: [number, string][] = [];
    const repeater = new Repeater((services) => repeats.push([Date.now(), [...services].join()]));
    return { repeater, repeats };
  }

  test("names the changes of one second together, just after later seconds begin", () => {
    const { repeater, repeats } = repeaterAt(10_200);
    repeater.note("shop/a");
    jest.advanceTimersByTime(700);
    repeater.note("shop/b");
    repeater.note("shop/a");
    jest.advanceTimersByTime(200);
    repeater.note("shop/c");
    jest.runAllTimers();
    expect(repeats).toEqual([
      [11_005, "shop/a,shop/b"],
      [12_005, "shop/a,shop/b,shop/c"],
      [13_005, "shop/c"],
      [15_005, "shop/a,shop/b"],
      [16_005, "shop/c"],
    ]);
  });

  test("names nothing once stopped", () => {
    const { repeater, repeats } = repeaterAt(10_200);
    repeater.note("shop/a");
    repeater.stop();
    jest.runAllTimers();
    expect(repeats).toEqual([]);
  });
});

test("restamp changes only the targets' version, in one slice that has a ready endpoint", () => {
  const unready = slice([{ ...endpoint("10.0.0.1", "n1"), conditions: { ready: false } }], { name: "a" });
  const target = { ...endpoint("10.0.0.2", "n1"), targetRef: { kind: "Pod", name: "web" } };
  const stamped = { ...target, targetRef: { ...target.targetRef, resourceVersion: "7" } };
  expect(restamp([unready, slice([target], { name: "b" }), slice([target], { name: "c" })], "7")).toEqual([
    { object: slice([stamped], { name: "b" }) },
  ]);
  expect(restamp([unready], "7")).toEqual([]);
});

describe("a running filter", () => {
  const isStamped = ({ object }: WireEvent) =>
    JSON.stringify(object).includes('"targetRef":{"resourceVersion"');
  const apiSlice = (id: string) => slice([pod(id)], { service: "api" });

  /** The Service `api` asks for no locality, so nothing is probed. */
  async function watching(controller: string, args: string[]) {
    const filter = new RunningFilter({
      NEARHOP_CONTROLLER: controller,
      NEARHOP_CONTROLLER_ARGS: JSON.stringify(args),
    });
    for (const object of [service({ name: "api" }), apiSlice("1.5"), ingress({ backends: ["api:80"] })])
      filter.upstream.put(object);
    await filter.start();
    return { filter, ...(await filter.watch(`resourceVersion=${await filter.version()}`)) };
  }

  test("repeats a change to a routed Service only for an ingress-nginx that can miss it", async () => {
    const all = [
      await watching("ingress-nginx", []),
      await watching("f5-nginx", ["--sync-rate-limit=10"]),
      await watching("ingress-nginx", ["--sync-rate-limit=10"]),
    ];
    for (const { filter } of all) {
      filter.upstream.put(slice([pod("1.2")], { name: "web-b" }));
      filter.upstream.put(apiSlice("1.6"));
    }
    const repeats = () =>
      all.map(({ events }) => events.filter(isStamped).map(({ object }) => podsIn(object).join()));
    await until(() => repeats()[2]?.length === 2);
    expect(repeats()).toEqual([[], [], ["1.6", "1.6"]]);
  });

  test("follows a change to an Ingress with a repeat too", async () => {
    const { filter, events } = await watching("ingress-nginx", ["--sync-rate-limit=10"]);
    filter.upstream.put(ingress({ backends: ["api:80"], annotations: { changed: "yes" } }));
    await until(() => events.length > 0);
    expect(events.map(isStamped)).toEqual([true]);
  });
});
