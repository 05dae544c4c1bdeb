// At a raised sync rate, an ingress-nginx worker that looks between two updates of one second misses the later.
import {
  crashFiltering,
  eventually,
  landedOn,
  manifest,
  podSlice,
  signalFiltering,
  sleep,
  type NodeName,
} from "../../cluster/harness/index.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import { NAMESPACE } from "../rig/backends.js";
import type { Rig } from "../rig/rig.js";
import { hostOf } from "../rig/routes.js";

const PAUSE = "nearhop/nearhop-paused";
const CANARY = "nginx.ingress.kubernetes.io/canary";
const BY_HAND = { spec: { selector: undefined } };
// Far apart, since each worker looks once a second, at a moment of its own.
const FIRST_MS = 20;
const SECOND_MS = 750;
// The last repeat comes after 5 s.
const APPLIED = { timeoutMs: 8_000 };

export function raisedRateScenario(rig: Rig): void {
  let pod = "";
  const logged = (pattern: RegExp) =>
    Array.from(rig.cluster.kubelet.logs(pod, "nearhop").matchAll(pattern), ([, value]) => value);
  const state = () => logged(/"state":"([\w-]+)"/g).at(-1);
  const pids = () => logged(/"pid":(\d+)/g);
  const reaches = (wanted: string) => eventually(() => expect(state()).toBe(wanted));

  /** Returns the write that gives the Service this node's pod as its one endpoint. */
  const pointing = async (service: string, node: NodeName) => {
    const slice = podSlice(`${NAMESPACE}/${service}`, { ...(await rig.backends.on(node)), name: "only" });
    return () => rig.cluster.api.apply(slice);
  };
  const weighing = (weight: number) => () =>
    rig.cluster.api.patch("Ingress", `${NAMESPACE}/canary`, {
      metadata: { annotations: { [`${CANARY}-weight`]: String(weight) } },
    });
  const landsOn = (node: NodeName) =>
    eventually(async () => {
      // Slow enough to overlap, so that they reach every worker.
      const samples = await rig.send("main", { path: "/?delay=200", requests: 40 });
      expect(landedOn(samples)).toEqual([node]);
    }, APPLIED);

  /** No write of a pair makes nginx reload, which would mend a loss. */
  const expectPairsApplied = async () => {
    const pairs = [
      { first: await pointing("main", "n2"), second: await pointing("main", "n3"), node: "n3" },
      { first: await pointing("main", "n2"), second: weighing(100), node: "n4" },
      { first: await pointing("canary", "n3"), second: weighing(0), node: "n2" },
      { first: await pointing("canary", "n4"), second: await pointing("main", "n1"), node: "n1" },
    ] as const;
    for (const { first, second, node } of pairs) {
      const start = Math.ceil(Date.now() / 1000) * 1000;
      await sleep(start + FIRST_MS - Date.now());
      await first();
      await sleep(Math.max(0, start + SECOND_MS - Date.now()));
      await second();
      await landsOn(node);
    }
  };

  beforeAll(async () => {
    await rig.reset({ sidecar: "filter" });
    [pod = ""] = (await rig.controller.pods()).map(keyOf);
    const canary = { ...BY_HAND, host: hostOf("main"), onIngress: { [CANARY]: "true" } };
    await rig.routes.put({ main: BY_HAND, canary });
  });

  beforeEach(async () => {
    for (const write of [await pointing("main", "n1"), await pointing("canary", "n4"), weighing(0)])
      await write();
    await landsOn("n1");
  });

  afterAll(async () => {
    for (const name of ["main", "canary"])
      await rig.cluster.api.delete("EndpointSlice", `${NAMESPACE}/${name}-only`);
    await rig.routes.clear();
  });

  test("two changes in one second are both applied while the filter is paused", async () => {
    await rig.cluster.api.create(manifest("ConfigMap", PAUSE));
    try {
      await reaches("paused");
      await expectPairsApplied();
    } finally {
      await rig.cluster.api.delete("ConfigMap", PAUSE);
    }
    await reaches("active");
  });

  test("two changes in one second are both applied while the filtering process is dead", async () => {
    const started = pids().length;
    await crashFiltering(rig.cluster, pod);
    // Its successor is frozen before it has read anything. Killing each would leave the next scenario a long backoff.
    await eventually(() => expect(pids().length).toBeGreaterThan(started), { intervalMs: 10 });
    await signalFiltering(rig.cluster, pod, "STOP");
    try {
      await expectPairsApplied();
      expect(state()).toBe("failed");
    } finally {
      await signalFiltering(rig.cluster, pod, "CONT");
    }
    await reaches("active");
  });
}
