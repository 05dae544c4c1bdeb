import { createServer, get, type RequestListener, type Server } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { listen } from "../../util/listen.js";
import { heading, say, startNearhop } from "./nearhop.js";
import { HOST, KEYS, NODES, OBJECTS, sliceOf } from "./proxy-cluster.js";
import { LOOPBACK, StandInApi } from "./stand-in-api.js";

const OWN_NODE = "n1";
const REQUESTS = 100;

export async function showProxy(folder: string): Promise<void> {
  heading(`The proxy sidecar on node ${OWN_NODE}, in front of a backend on each of four nodes`);
  say(
    "The sidecar is the real one. The Kubernetes API and the round-robin controller are stand-ins on loopback.",
  );
  say(`The Service's topology keys are ${KEYS.join(", ")}.`);
  const servers: Server[] = [];
  const serve = (listener: RequestListener): Promise<number> => {
    const server = createServer(listener);
    servers.push(server);
    return listen(server, 0, LOOPBACK);
  };
  const account = join(folder, "account");
  const api = await StandInApi.start(account);
  try {
    const ports = await Promise.all(NODES.map(({ name }) => serve((_, response) => response.end(name))));
    api.put(...OBJECTS, ...NODES.map(({ name }, index) => sliceOf(name, ports[index] ?? 0)));
    let turn = 0;
    const controllerPort = await serve((_, response) => {
      void ask(ports[turn++ % ports.length] ?? 0).then((answer) => response.end(answer));
    });
    const before = await landings(controllerPort);

    const flags = [`--node=${OWN_NODE}`, "--front=shop", `--controller-port=${controllerPort}`];
    say(`$ nearhop sidecar proxy ${flags.join(" ")} ...`);
    const sidecar = await startNearhop(
      ["sidecar", "proxy", ...flags, `--host=${LOOPBACK}`, "--port=0", `--from=${account}`],
      "active",
      api.env,
    );
    try {
      const after = await landings(sidecar.port);
      api.put(sliceOf(OWN_NODE, ports[0] ?? 0, false));
      await untilOwnNodeIsLeft(sidecar.port);
      printTable({ BEFORE: before, AFTER: after, "OWN POD UNREADY": await landings(sidecar.port) });
    } finally {
      await sidecar.stop();
    }
  } finally {
    api.stop();
    for (const server of servers) server.close().closeAllConnections();
  }
}

/** The node whose backend answers. */
function ask(port: number): Promise<string> {
  return new Promise((resolve, reject) => {
    get({ host: LOOPBACK, port, headers: { host: HOST } }, (response) => resolve(text(response))).on(
      "error",
      reject,
    );
  });
}

async function landings(port: number): Promise<string[]> {
  const nodes: string[] = [];
  while (nodes.length < REQUESTS) nodes.push(await ask(port));
  return nodes;
}

/** The change reaches the sidecar by a watch, a moment later. */
async function untilOwnNodeIsLeft(port: number): Promise<void> {
  const deadline = Date.now() + 10_000;
  while ((await ask(port)) === OWN_NODE) {
    if (Date.now() > deadline) throw new Error("The sidecar goes on using the unready pod.");
  }
}

function printTable(runs: Record<string, string[]>): void {
  const rows = NODES.map(({ name, zone }) => [
    name === OWN_NODE ? `${name} (own)` : name,
    zone,
    ...Object.values(runs).map(
      (nodes) => `${(100 * nodes.filter((each) => each === name).length) / REQUESTS}%`,
    ),
  ]);
  say(`\nWhere ${REQUESTS} requests landed:\n`);
  for (const row of [["NODE", "ZONE", ...Object.keys(runs)], ...rows])
    say(
      row
        .map((cell) => cell.padEnd(10))
        .join("")
        .trimEnd(),
    );
}
