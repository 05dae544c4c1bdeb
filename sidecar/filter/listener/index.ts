// The filter's listener. It sends reads of endpoints to the filtering process in ../cache/, and all else to the API
// server. While that process is dead or stalled, the API server answers those reads too, with every endpoint.
import { createServer } from "node:https";
import type { Registry } from "prom-client";
import { listen } from "../../../util/net.js";
import { makeDrainable, SERVER_OPTIONS } from "../../forwarding/serving.js";
import type { RunningSidecar } from "../../run.js";
import type { SidecarOptions } from "../../state.js";
import { metricsOf } from "../../worker/metrics.js";
import type { Supervisor } from "../../worker/supervisor.js";
import { socketIn } from "../link.js";
import { ShownNames, WholeSlices } from "../state-files.js";
import { loadOrCreateCertificate, ServiceAccountProjection, type AccountFolders } from "./account.js";
import { FilterApi } from "./api.js";
import { FilteringClient } from "./filtering-client.js";
import { Passthrough } from "./passthrough.js";
import { missesChanges, Repeater } from "./repeater.js";

// The controller has already exited when a native sidecar is told to stop.
const DRAIN_MS = 500;

export async function startFilter(
  supervisor: Supervisor,
  options: SidecarOptions & AccountFolders & { port: number },
  registry: Registry,
): Promise<RunningSidecar> {
  const { client, input, log } = options;
  const { cert, key, ca } = await loadOrCreateCertificate(options.state);
  const account = new ServiceAccountProjection(options, ca, log);
  await account.start();
  const shownNames = new ShownNames(options.state, log);
  shownNames.open();
  const wholeSlices = new WholeSlices(options.state);
  const repeater = missesChanges(input.pod) ? new Repeater({ client, shownNames, log }) : undefined;
  const passthrough = new Passthrough(client, () => account.ca);
  const filtering = new FilteringClient(supervisor, socketIn(options.state));
  const api = new FilterApi({ filtering, passthrough, account, client, shownNames, wholeSlices, repeater });
  const server = createServer({ ...SERVER_OPTIONS, cert, key }, (request, response) => {
    api.handle(request, response).catch((error: unknown) => {
      log.error({ err: error }, "a request failed");
      response.destroy();
    });
  });
  server.on("upgrade", passthrough.upgrade.bind(passthrough));
  const drain = makeDrainable(server);
  const port = await listen(server, options.port, "127.0.0.1").catch((error: unknown) => {
    account.stop();
    throw error;
  });
  return {
    port,
    ...metricsOf(supervisor, registry, { watches: "Open watches that the filter answers itself." }),
    async stop() {
      account.stop();
      supervisor.stop();
      repeater?.stop();
      api.endUnfiltered();
      await drain(DRAIN_MS);
      passthrough.close();
    },
  };
}
