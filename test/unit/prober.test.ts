import { once } from "node:events";
import { createServer, type AddressInfo } from "node:net";
import { afterEach, beforeEach, describe, expect, jest, test } from "@jest/globals";
import { Prober, type ProbeTarget } from "../../util/prober.js";

const POD = { address: "10.0.1.1", port: 8080 };

describe("on a fake clock", () => {
  beforeEach(() => void jest.useFakeTimers());
  afterEach(() => void jest.useRealTimers());

  function probing(targets: ProbeTarget[] = [POD]) {
    const accepts = jest.fn<(target: ProbeTarget) => Promise<boolean>>().mockResolvedValue(true);
    const changes: boolean[] = [];
    const prober = new Prober(
      () => targets,
      (_target, isDown) => changes.push(isDown),
      { accepts },
    );
    prober.start();
    return { prober, accepts, changes };
  }

  test("connects every 250 ms", async () => {
    const { accepts } = probing();
    await jest.advanceTimersByTimeAsync(1000);
    expect(accepts).toHaveBeenCalledTimes(4);
  });

  test.each([
    { rule: "one failure is forgiven", results: [false, true, false, true], want: [] },
    { rule: "two failures in a row mark it down", results: [false, false], want: [true] },
  ])("$rule", async ({ results, want }) => {
    const { accepts, changes } = probing();
    for (const result of results) accepts.mockResolvedValueOnce(result);
    await jest.advanceTimersByTimeAsync(500);
    expect(changes).toEqual(want);
  });

  test("it is up again only after 10 s without a failure", async () => {
    const { accepts, changes } = probing();
    accepts.mockResolvedValueOnce(false).mockResolvedValueOnce(false);
    await jest.advanceTimersByTimeAsync(9000);
    accepts.mockResolvedValueOnce(false);

    await jest.advanceTimersByTimeAsync(10_000);
    expect(changes).toEqual([true]);
    await jest.advanceTimersByTimeAsync(500);
    expect(changes).toEqual([true, false]);
  });

  test("a dead port says nothing of the pod's others", async () => {
    const other = { ...POD, port: 9090 };
    const { prober, accepts } = probing([POD, other]);
    accepts.mockImplementation(async ({ port }) => port === other.port);
    await jest.advanceTimersByTimeAsync(250);
    expect([prober.isDown(POD), prober.isDown(other)]).toEqual([true, false]);
  });

  test("a target that left is forgotten, since a new pod may get its address", async () => {
    const targets = [POD];
    const { prober, accepts } = probing(targets);
    accepts.mockResolvedValue(false);
    await jest.advanceTimersByTimeAsync(250);
    targets.pop();
    await jest.advanceTimersByTimeAsync(250);
    expect(prober.isDown(POD)).toBe(false);
  });

  test("a probe that hangs is not doubled", async () => {
    const { accepts } = probing();
    accepts.mockReturnValue(new Promise(() => undefined));
    await jest.advanceTimersByTimeAsync(1000);
    expect(accepts).toHaveBeenCalledTimes(1);
  });

  test("beyond 200 connections a second, targets take turns", async () => {
    const { accepts } = probing(Array.from({ length: 330 }, (_, port) => ({ ...POD, port })));
    await jest.advanceTimersByTimeAsync(2000);
    expect(accepts).toHaveBeenCalledTimes(400);
    expect(new Set(accepts.mock.calls.map(([{ port }]) => port)).size).toBe(330);
  });
});

test("over TCP, a listener is up, and down once it has closed", async () => {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  const target = { address: "127.0.0.1", port: (server.address() as AddressInfo).port };
  const prober = new Prober(() => [target], jest.fn(), { timeoutMs: 10_000 });

  await prober.round();
  expect(prober.counts).toEqual({ probed: 1, down: 0 });
  await once(server.close(), "close");
  await prober.round();
  expect(prober.counts).toEqual({ probed: 1, down: 1 });
});

test("a number that is no port counts as down, and does not end the process", async () => {
  const prober = new Prober(() => [{ address: "127.0.0.1", port: 70_000 }], jest.fn());
  await prober.round();
  expect(prober.counts.down).toBe(1);
});
