// The relay with 500 Services of ten endpoints, on a real API server, between the tests' own xDS client and server.
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { RELAY_RUNTIME } from "../../admission/webhook/injection/inject.js";
import { eventually, sleep, startCluster } from "../cluster/harness/index.js";
import { bootstrapFor, certgen, dialXds, Subscription, XdsServer } from "../support/xds.js";
import { startSidecar } from "./local-sidecar.js";
import { atMost, median, quantile, type Line } from "./measure.js";
import { grow, memoryLine, sliceOf } from "./scale.js";

const SERVICES = 500;
const CHANGES = 200;
const PORT = 19_000;

const nameOf = (index: number) => `default/app-${index}/http`;
const addressesOf = (index: number) => sliceOf(index).endpoints.flatMap(({ addresses }) => addresses);

/** When it next has this many endpoints. */
async function arrivalOf(subscription: Subscription, count: number): Promise<number> {
  while (subscription.priorities.flat().length !== count) await once(subscription, "response");
  return performance.now();
}

export async function benchRelay(): Promise<Line[]> {
  const [cluster, { contour, envoy }] = [await startCluster(), await certgen()];
  const server = new XdsServer(contour);
  try {
    await grow(cluster, 0, SERVICES);
    const [folder, direct] = [mkdtempSync(`${cluster.site.folder}/relay-`), await server.listen()];
    const files = {
      bootstrap: JSON.stringify(bootstrapFor(direct)),
      "tls-ca": envoy.ca,
      "tls-cert": envoy.cert,
      "tls-key": envoy.key,
    };
    for (const [name, content] of Object.entries(files)) writeFileSync(`${folder}/${name}`, content);
    const flags = Object.keys(files).map((name) => `--${name}=${folder}/${name}`);
    // No Envoy checks its health here.
    const { pid } = await startSidecar(cluster, ["xds", `--port=${PORT}`, `--to=${folder}`, ...flags], {
      state: "bypassed",
      ...RELAY_RUNTIME,
    });
    const sessions = [dialXds(direct, envoy), dialXds(PORT, envoy)] as const;
    const pairs = Array.from({ length: SERVICES }, (_, index) => {
      server.set(nameOf(index), addressesOf(index));
      return sessions.map((session) => new Subscription(session, nameOf(index)));
    });
    await eventually(() => {
      if (!pairs.every(([, relayed]) => relayed?.priorities[0]?.length === 3))
        throw new Error("Not all are ranked.");
    });

    const delays: number[] = [];
    for (const [index, pair] of pairs.slice(0, CHANGES).entries()) {
      // A near pod goes. The slice changes too, so the relay's cache has its work.
      const slice = sliceOf(index);
      await cluster.api.apply({ ...slice, endpoints: slice.endpoints.slice(1) }, { force: true });
      const arrivals = pair.map((each) => arrivalOf(each, 9));
      server.set(nameOf(index), addressesOf(index).slice(1));
      const [first = NaN, second = NaN] = await Promise.all(arrivals);
      delays.push(second - first);
      await sleep(20);
    }
    await sleep(10_000);
    const [p50, p99] = [median(delays), quantile(delays, 0.99)];
    return [
      memoryLine(`Relay with ${SERVICES} Services`, pid, 130),
      atMost(
        "A change comes later through the relay by",
        p99,
        20,
        `${p50.toFixed(1)} ms at p50, ${p99.toFixed(1)} ms at p99`,
        " ms",
      ),
    ];
  } finally {
    server.stop();
    await cluster.stop();
  }
}
