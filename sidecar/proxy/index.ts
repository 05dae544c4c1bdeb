// The `proxy` sidecar. It sends some requests straight to their backends, and the rest to the controller.
import { Counter, Gauge } from "prom-client";
import { listen } from "../../util/listen.js";
import { Forwarder } from "../forwarding/forwarder.js";
import { registerHealthMetrics } from "../health/metrics.js";
import type { Listener, SidecarParts } from "../run.js";
import type { RequestHead } from "./framing/heads.js";
import { createFrontedServer } from "./fronted-server.js";
import { Gate } from "./gate.js";
import { createListener } from "./listener.js";
import { Router, type Destination } from "./router.js";

export interface ProxyOptions {
  port: number;
  host?: string;
  controllerPort: number;
  front: readonly string[];
}

// Within a pod's default 30 s of grace.
const DRAIN_MS = 25_000;

export async function startProxy(
  { sidecar, registry, log }: SidecarParts,
  options: ProxyOptions,
): Promise<Listener> {
  const router = new Router(sidecar, options.front, log);
  const gate = new Gate(sidecar, log);
  const maxBodyBytes = Math.min(
    ...sidecar.context.discovery
      .instancesIn(sidecar.context.pod)
      .map(({ controller }) => controller.maxBodyBytes ?? Infinity),
  );
  const forwarder = new Forwarder();
  const requests = new Counter({
    name: "nearhop_proxy_requests_total",
    help: "Requests, by how near they went.",
    labelNames: ["tier"],
    registers: [registry],
  });
  const failures = new Counter({
    name: "nearhop_proxy_failures_total",
    help: "Errors that the sidecar answered itself.",
    labelNames: ["status"],
    registers: [registry],
  });
  new Gauge({
    name: "nearhop_proxy_address_rules",
    help: "Rules that may filter by client address, whose hosts the sidecar refuses.",
    registers: [registry],
    collect() {
      this.set(gate.restricted.rules.length);
    },
  });
  registerHealthMetrics(registry, { services: () => router.keeper.report, seesOutcomes: () => true });

  const destinationOf = ({ host, target, framing }: RequestHead): Destination | undefined => {
    if ((framing === "chunked" ? Infinity : framing) > maxBodyBytes) return undefined;
    try {
      return router.route(host, target);
    } catch (error) {
      log.error({ err: error }, "matching failed, so the controller gets the request");
      return undefined;
    }
  };
  const { server, drain } = createListener({
    gate,
    route(head) {
      const destination = head?.isFrontable ? destinationOf(head) : undefined;
      requests.inc({ tier: destination?.tier ?? "controller" });
      return destination;
    },
    frontedServer: createFrontedServer(forwarder, (status) => failures.inc({ status })),
    controller: { port: options.controllerPort, onUnreachable: () => failures.inc({ status: 502 }) },
  });
  return {
    port: await listen(server, options.port, options.host),
    stop() {
      forwarder.isDraining = true;
      router.stop();
      gate.stop();
      return drain(DRAIN_MS);
    },
  };
}
