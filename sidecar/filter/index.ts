// The filter's listener: the process that the controller connects to. filtering.ts is its child process.
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { Counter, Gauge, type Registry } from "prom-client";
import type { ApiClient } from "../../kube/client/client.js";
import type { Pod } from "../../routing/index.js";
import { listen } from "../../util/listen.js";
import { makeDrainable, SERVER_OPTIONS } from "../forwarding/server.js";
import { registerHealthMetrics, type ServiceReport } from "../health/metrics.js";
import type { Listener, SidecarParts } from "../run.js";
import { ServiceAccountProjection, type AccountFolders } from "./account.js";
import { FilterApi } from "./api.js";
import { loadOrCreateCertificate } from "./loopback-certificate.js";
import { Passthrough } from "./passthrough.js";
import { Ledger } from "./ledger.js";
import { GAUGES, SERVICES_PATH } from "./link.js";
import { missesChanges, Repeater } from "./repeater.js";
import { Supervisor } from "./supervisor.js";
import { WholeSlices } from "./whole-slices.js";

export { Supervisor };

export interface FilterOptions extends AccountFolders {
  port: number;
  client: ApiClient;
  /** The controller's. */
  pod?: Pod;
}

// The controller has already exited when a native sidecar is told to stop.
const DRAIN_MS = 500;
const SCRAPE_MS = 2_000;

export async function startFilter(
  { sidecar: filtering, registry, log }: SidecarParts<Supervisor>,
  options: FilterOptions,
): Promise<Listener> {
  const { cert, key, ca } = await loadOrCreateCertificate(options.state);
  const account = new ServiceAccountProjection(options, ca, log);
  await account.start();
  const ledger = new Ledger(options.state, log);
  ledger.open();
  const wholeSlices = new WholeSlices(options.state);
  const { client, pod } = options;
  const repeater = missesChanges(pod) ? new Repeater({ client, ledger, log }) : undefined;
  const passthrough = new Passthrough(client, () => account.ca);
  const api = new FilterApi({ filtering, passthrough, account, client, ledger, wholeSlices, repeater });
  const server = createServer({ ...SERVER_OPTIONS, cert, key }, (request, response) => {
    api.handle(request, response).catch((error: unknown) => {
      log.error({ err: error }, "a request failed");
      response.destroy();
    });
  });
  server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) =>
    passthrough.upgrade(request, socket, head),
  );
  const drain = makeDrainable(server);
  const port = await listen(server, options.port, "127.0.0.1").catch((error: unknown) => {
    account.stop();
    throw error;
  });
  registerMetrics(registry, filtering);
  return {
    port,
    async stop() {
      account.stop();
      filtering.stop();
      repeater?.stop();
      api.endUnfiltered();
      await drain(DRAIN_MS);
      passthrough.close();
    },
  };
}

function registerMetrics(registry: Registry, filtering: Supervisor): void {
  registerHealthMetrics(registry, {
    services: () =>
      filtering.isServing
        ? filtering.get<ServiceReport[]>(SERVICES_PATH, { timeoutMs: SCRAPE_MS }).catch(() => [])
        : [],
    seesOutcomes: () => filtering.report.hasCounters ?? false,
  });
  for (const [name, help] of Object.entries(GAUGES))
    new Gauge({
      name: `nearhop_filter_${name}`,
      help,
      registers: [registry],
      collect() {
        this.set(filtering.report.gauges?.[name as keyof typeof GAUGES] ?? 0);
      },
    });
  new Counter({
    name: "nearhop_filter_crashes_total",
    help: "Times that the filtering process has died.",
    registers: [registry],
    collect() {
      this.reset();
      this.inc(filtering.exits);
    },
  });
}
