// The metrics that every sidecar has of its Services.
import { Counter, Gauge, type Registry } from "prom-client";
import type { NearnessState } from "./nearness.js";

export interface ServiceReport {
  /** NAMESPACE/NAME */
  service: string;
  state: NearnessState;
  requests?: { own: number; other: number };
}

export interface HealthSource {
  services: () => ServiceReport[] | Promise<ServiceReport[]>;
  seesOutcomes: () => boolean;
}

export function registerHealthMetrics(registry: Registry, { services, seesOutcomes }: HealthSource): void {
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
      const reports = await services();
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
      const reports = await services();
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
      this.set(Number(seesOutcomes()));
    },
  });
}
