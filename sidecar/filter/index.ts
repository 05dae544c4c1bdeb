import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import type { Duplex } from "node:stream";
import { Gauge } from "prom-client";
import type { ApiClient } from "../../kube/client/client.js";
import { listen } from "../../util/listen.js";
import { trim, type Trimmer } from "../../kube/trim.js";
import { makeDrainable, SERVER_OPTIONS } from "../forwarding/server.js";
import type { Listener, SidecarParts } from "../run.js";
import { ServiceAccountProjection, type AccountFolders } from "./account.js";
import { FilterApi } from "./api.js";
import { loadOrCreateCertificate } from "./loopback-certificate.js";
import { Passthrough } from "./passthrough.js";
import { Cacher } from "./cacher.js";

export interface FilterOptions extends AccountFolders {
  port: number;
  client: ApiClient;
}

// The controller has already exited when a native sidecar is told to stop.
const DRAIN_MS = 500;

/** The controller reads slices from this cache, and some select Endpoints by the Service's labels. */
export const trimForFilter: Trimmer = (object) => {
  if (object.kind === "EndpointSlice") {
    return {
      ...object,
      metadata: { ...object.metadata, managedFields: undefined, resourceVersion: undefined },
    };
  }
  const trimmed = trim(object);
  if (trimmed?.kind === "Service") trimmed.metadata.labels = object.metadata.labels;
  return trimmed;
};

export async function startFilter(
  { sidecar, registry, log }: SidecarParts,
  options: FilterOptions,
): Promise<Listener> {
  const { cert, key, ca } = await loadOrCreateCertificate(options.state);
  const account = new ServiceAccountProjection(options, ca, log);
  await account.start();
  const cacher = new Cacher(sidecar, log);
  const passthrough = new Passthrough(options.client, () => account.ca);
  const api = new FilterApi(cacher, passthrough, account);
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
  cacher.start();

  const gauge = (name: string, help: string, read: () => number): Gauge =>
    new Gauge({
      name: `nearhop_filter_${name}`,
      help,
      registers: [registry],
      collect() {
        this.set(read());
      },
    });
  gauge(
    "narrowed_services",
    "Services of which the controller sees only the near endpoints.",
    () => cacher.view.probes.size,
  );
  gauge("watches", "Open watches that the filter answers itself.", () => api.watches.count);
  gauge("probed_endpoints", "Endpoints that are probed.", () => cacher.prober.counts.probed);
  gauge("down_endpoints", "Endpoints that fail their probe.", () => cacher.prober.counts.down);
  return {
    port,
    async stop() {
      account.stop();
      cacher.stop();
      api.watches.endAll();
      await drain(DRAIN_MS);
      passthrough.close();
    },
  };
}
