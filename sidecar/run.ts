import { createServer } from "node:http";
import type { Logger } from "pino";
import { Gauge, Registry } from "prom-client";
import { listen } from "../util/listen.js";
import { STATES, SidecarState, type SidecarOptions } from "./state.js";

/** What both sidecars are given. */
export interface SidecarParts {
  sidecar: SidecarState;
  registry: Registry;
  log: Logger;
}

export interface Listener {
  port: number;
  /** Finishes the requests under way, within a deadline. */
  stop(): Promise<void>;
}

export interface RunOptions extends SidecarOptions {
  metricsPort?: number;
}

/** Listens first and reads the cluster after, so that the controller never waits for the sidecar's cache. */
export async function runSidecar(
  options: RunOptions,
  start: (parts: SidecarParts) => Promise<Listener>,
  until: Promise<unknown>,
): Promise<void> {
  const { log, metricsPort } = options;
  const sidecar = new SidecarState(options);
  const registry = new Registry();
  registerState(registry, sidecar);
  const listener = await start({ sidecar, registry, log });
  const metrics = createServer((request, response) => {
    if (request.url?.split("?")[0] !== "/metrics") response.writeHead(404).end();
    else
      void registry
        .metrics()
        .then((text) => response.writeHead(200, { "Content-Type": registry.contentType }).end(text));
  });
  // Metrics are not worth keeping the controller from starting.
  if (metricsPort !== undefined)
    await listen(metrics, metricsPort).catch((error: unknown) => log.warn({ err: error }, "no metrics"));
  log.info({ port: listener.port }, "listening");
  sidecar.informers.start();
  await until;
  await listener.stop();
  sidecar.informers.stop();
  metrics.close().closeAllConnections();
}

function registerState(registry: Registry, sidecar: SidecarState): void {
  new Gauge({
    name: "nearhop_sidecar_state",
    help: "1 for the sidecar's state. It changes nothing unless that is active.",
    labelNames: ["state"],
    registers: [registry],
    collect() {
      for (const state of STATES) this.set({ state }, Number(state === sidecar.state));
    },
  });
}
