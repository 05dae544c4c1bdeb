import { Counter, Gauge, type Registry } from "prom-client";
import type { RunningSidecar } from "../run.js";
import { GAUGES } from "./link.js";
import type { Supervisor } from "./supervisor.js";

/** Registers the metrics of a filtering process, and gives what the metrics of every sidecar ask of it. */
export function metricsOf(
  filtering: Supervisor,
  registry: Registry,
  ownGauges: { watches?: string } = {},
): Pick<RunningSidecar, "services" | "seesOutcomes"> {
  for (const [name, help] of Object.entries({ ...GAUGES, ...ownGauges }))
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
  return { services: () => filtering.services(), seesOutcomes: () => filtering.report.hasCounters ?? false };
}
