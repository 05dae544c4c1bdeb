// The life of any sidecar, from listening to shutdown, and the metrics that they all have.
import { createServer } from "node:http";
import type { Logger } from "pino";
import { Counter, Gauge, Registry } from "prom-client";
import { STATES } from "../routing/objects/sidecar.js";
import { listen } from "../util/net.js";
import type { ServiceReport } from "./health/tracker.js";
import type { SidecarPhase } from "./state.js";

/** What reads the cluster for a sidecar. */
export interface StateSource {
  readonly state: SidecarPhase;
  on(event: "state", listener: () => void): unknown;
  start(): void;
  stop(): void;
}

export interface RunningSidecar {
  port: number;
  services(): ServiceReport[] | Promise<ServiceReport[]>;
  /** Whether it learns which requests fail. */
  seesOutcomes(): boolean;
  /** Finishes the requests under way, within a deadline. */
  stop(): Promise<void> | void;
}

/** Listens first and reads the cluster after, so that the controller never waits for the sidecar's cache. */
export async function runSidecar(
  sidecar: StateSource,
  { log, metricsPort }: { log: Logger; metricsPort?: number },
  start: (registry: Registry) => Promise<RunningSidecar>,
  until: Promise<unknown>,
): Promise<void> {
  sidecar.on("state", () =>
    log.info({ state: sidecar.state }, sidecar.state === "active" ? "active" : "standing aside"),
  );
  const registry = new Registry();
  const running = await start(registry);
  registerMetrics(registry, sidecar, running);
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
  log.info({ port: running.port }, "listening");
  // An exit would take the controller's pod out of its Service, and the same bug would strike every replica.
  const survive = (error: unknown): void => log.error({ err: error }, "an error was not handled");
  process.on("uncaughtException", survive);
  sidecar.start();
  await until;
  process.off("uncaughtException", survive);
  await running.stop();
  sidecar.stop();
  metrics.close().closeAllConnections();
}

function registerMetrics(registry: Registry, sidecar: StateSource, running: RunningSidecar): void {
  new Gauge({
    name: "nearhop_sidecar_state",
    help: "1 for the sidecar's state. It changes nothing unless that is active.",
    labelNames: ["state"],
    registers: [registry],
    collect() {
      for (const state of STATES) this.set({ state }, Number(state === sidecar.state));
    },
  });
  const labelsOf = (key: string): Record<"namespace" | "service", string> => {
    const [namespace = "", service = ""] = key.split("/");
    return { namespace, service };
  };
  new Gauge({
    name: "nearhop_sidecar_service_state",
    help: "1 for the state of each Service that asks for locality.",
    labelNames: ["namespace", "service", "state"],
    registers: [registry],
    async collect() {
      const reports = await running.services();
      this.reset();
      for (const { service, state } of reports) this.set({ ...labelsOf(service), state }, 1);
    },
  });
  new Counter({
    name: "nearhop_sidecar_requests_total",
    help: "Requests to those Services, by whether they stayed in the pod's own zone.",
    labelNames: ["namespace", "service", "zone"],
    registers: [registry],
    async collect() {
      const reports = await running.services();
      this.reset();
      for (const { service, requests = {} } of reports)
        for (const [zone, count] of Object.entries<number>(requests))
          this.inc({ ...labelsOf(service), zone }, count);
    },
  });
  new Gauge({
    name: "nearhop_sidecar_sees_outcomes",
    help: "1 while the sidecar learns which requests fail.",
    registers: [registry],
    collect() {
      this.set(Number(running.seesOutcomes()));
    },
  });
}
