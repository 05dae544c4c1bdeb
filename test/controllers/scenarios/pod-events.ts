// What happens to requests when the backends change. Each function records its figures, and returns them to be judged.
import {
  deletePod,
  dropPacketsTo,
  eventually,
  failures,
  isReady,
  landedOn,
  podSlice,
  sentBetween,
  setBackendReady,
  sleep,
} from "../../cluster/harness/index.js";
import { NAMESPACE } from "../rig/backends.js";
import type { Audit } from "../rig/audit.js";
import type { Column } from "../rig/results.js";
import type { Rig } from "../rig/rig.js";
import { failed, lastAfter, underLoad, type Observed, type Traffic } from "../rig/traffic.js";

export const HOLD_SECONDS = 8;
export const SILENT_SECONDS = 30;
export const ROUNDS = Number(process.env.NEARHOP_ROUNDS ?? 2);
// Each is used twice in a row, once after each kind of change.
const GAPS_MS = [300, 50, 700];

export interface Pair {
  stock: number;
  near: number;
}

function record(
  rig: Rig,
  event: string,
  column: Column,
  observed: Observed,
  measure: (samples: Observed["near"]) => number,
): Pair {
  const pair = { stock: measure(observed.stock), near: measure(observed.near) };
  rig.results.record(event, "stock", pair.stock);
  rig.results.record(event, column, pair.near);
  return pair;
}

/** The near pod fails its readiness probe but goes on answering, and later passes it again. */
export async function unreadyAndBack(rig: Rig, column: Column) {
  const pod = await rig.backends.on("n1");
  const times = { unready: 0, back: 0 };
  let audit: Audit | undefined;
  const observed = await underLoad(rig, async (traffic) => {
    await traffic.landsOn("n1");
    await setBackendReady(rig.cluster, pod.key, false);
    times.unready = await readinessBecomes(rig, pod.key, false);
    await sleep(HOLD_SECONDS * 1000);
    audit = await rig.audit();
    await setBackendReady(rig.cluster, pod.key, true);
    times.back = await readinessBecomes(rig, pod.key, true);
    if (column !== "switch") return traffic.landsOn("n1");
    // A connection that was opened to the ClusterIP while the pod was unready may still lead to another.
    await eventually(async () => expect(await rig.routes.isSwitched("near")).toBe(true), {
      timeoutMs: 60_000,
    });
    rig.results.record(
      "Ready again: the switch is back (s)",
      column,
      Math.round((Date.now() - times.back) / 1000),
    );
    await rig.routes.loaded();
  });
  const during = (since: number, samples: Observed["near"]) =>
    sentBetween(samples, since, since + HOLD_SECONDS * 1000);
  const drainSeconds = record(rig, "Near pod unready: its last request (s)", column, observed, (samples) =>
    lastAfter(
      times.unready,
      during(times.unready, samples).filter(({ node }) => node === "n1"),
    ),
  );
  const returnSeconds = lastAfter(
    times.back,
    sentBetween(observed.near, times.back).filter(({ node }) => node !== "n1"),
  );
  if (column !== "switch")
    rig.results.record("Ready again: last request to another pod (s)", column, returnSeconds);
  expect(landedOn(observed.sticky)).toEqual(["n4"]);
  return {
    since: times.unready,
    drainSeconds,
    returnSeconds,
    failed: failed(observed.near),
    audit: audit as Audit,
    lastRequests: sentBetween(
      observed.near,
      times.unready + (HOLD_SECONDS - 2) * 1000,
      times.unready + HOLD_SECONDS * 1000,
    ),
  };
}

/** Packets to the near pod are dropped, while its probes pass. */
export async function silent(rig: Rig, column: Column) {
  const pod = await rig.backends.on("n1");
  let since = 0;
  const observed = await underLoad(rig, async (traffic) => {
    await traffic.landsOn("n1");
    const undo = await dropPacketsTo(rig.cluster, pod.key);
    since = Date.now();
    await sleep(SILENT_SECONDS * 1000);
    await undo();
    await backNear(traffic, column);
  });
  expect(landedOn(observed.sticky)).toEqual(["n4"]);
  return {
    failed: record(rig, `Near pod silent for ${SILENT_SECONDS} s: failed`, column, observed, failed),
    outageSeconds: lastAfter(since, failures(observed.near)),
  };
}

/** The near pod is deleted just after the controller has had another change: by turns to an endpoint, and to an Ingress. */
export async function replaced(rig: Rig, column: Column): Promise<Pair> {
  const { api } = rig.cluster;
  const other = { spec: { selector: undefined } };
  await rig.routes.put({ other });
  const observed = await underLoad(rig, async (traffic) => {
    for (let round = 0; round < ROUNDS; round++) {
      const [near, far] = [await rig.backends.on("n1"), await rig.backends.on("n3")];
      await Promise.all([backNear(traffic, column), sleep(rig.data.busyMs)]);
      const slice = podSlice(`${NAMESPACE}/other`, far);
      if (round % 2 === 0) await api.apply(slice);
      else
        await api.patch("Ingress", `${NAMESPACE}/other`, [
          { op: "add", path: "/spec/rules/0/host", value: `other${round}.test` },
        ]);
      await sleep(GAPS_MS[Math.floor(round / 2) % GAPS_MS.length] ?? 0);
      await deletePod(rig.cluster, near.key);
      await rig.backends.settled();
      await api.delete("EndpointSlice", `${NAMESPACE}/${slice.metadata.name}`);
    }
    await backNear(traffic, column);
  });
  await rig.routes.remove("other");
  expect(landedOn(observed.sticky)).toEqual(["n4"]);
  return record(
    rig,
    `Near pod replaced after another change, ${ROUNDS} times: failed`,
    column,
    observed,
    failed,
  );
}

export async function rolled(rig: Rig, column: Column): Promise<Pair> {
  const observed = await underLoad(rig, async (traffic) => {
    await sleep(rig.data.busyMs);
    await rig.backends.roll();
    await backNear(traffic, column);
  });
  return record(rig, "Backends roll: failed", column, observed, failed);
}

/** The server keeps its switch off for a while after each event. */
function backNear(traffic: Traffic, column: Column): Promise<void> {
  return column === "switch" ? sleep(1000) : traffic.landsOn("n1");
}

/** Resolves with the time at which the API first showed it. */
async function readinessBecomes({ cluster }: Rig, pod: string, ready: boolean): Promise<number> {
  await eventually(async () => expect(isReady(await cluster.api.get("Pod", pod))).toBe(ready));
  return Date.now();
}
