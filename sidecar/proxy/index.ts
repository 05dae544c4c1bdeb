// The `proxy` sidecar stands on the controller's port. It sends some requests straight to their backends, which is
// called fronting them, and the rest to the controller. One client connection can carry both kinds, and the controller
// must get its requests byte for byte, which no HTTP server would leave them. So client-connection.ts finds where each
// request ends in the raw bytes, asks router.ts where it goes, and hands the bytes to one of the two in sinks.ts.
//
// A fronted request has no timeout: it is held until one side closes. Its backend gets header names in lower case, and
// no hop-by-hop header or Forwarded. Trailers arrive without the Trailer header, and a request's unannounced ones are
// dropped. Malformed chunks get a request a 400 and cut an answer off, even for the spaces after a size that Traefik
// accepts. Each connection that is passed to the controller takes one of the pod's some 28,000 local ports.
import { createServer, type Server } from "node:net";
import type { Logger } from "pino";
import { Counter, Gauge, type Registry } from "prom-client";
import { listen } from "../../util/net.js";
import { Forwarder } from "../forwarding/forwarder.js";
import type { RequestHead } from "../forwarding/framing.js";
import { refuseSocket } from "../forwarding/serving.js";
import type { RunningSidecar } from "../run.js";
import type { SidecarState } from "../state.js";
import { ClientConnection, type Dispatch } from "./client-connection.js";
import { createFrontedServer } from "./fronted-server.js";
import { Gate } from "./gate.js";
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
  sidecar: SidecarState,
  { log, ...options }: ProxyOptions & { log: Logger },
  registry: Registry,
): Promise<RunningSidecar> {
  const router = new Router(sidecar, options.front, log);
  const gate = new Gate(sidecar, log);
  const instances = sidecar.context.view.discovery.instancesIn(sidecar.context.pod);
  const maxBodyBytes = Math.min(...instances.map(({ controller }) => controller.maxBodyBytes ?? Infinity));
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
  const forwarder = new Forwarder((status) => failures.inc({ status }));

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
    frontedServer: createFrontedServer(forwarder),
    controller: { port: options.controllerPort, onUnreachable: () => failures.inc({ status: 502 }) },
  });
  return {
    port: await listen(server, options.port, options.host),
    services: () => router.health.report,
    seesOutcomes: () => true,
    stop() {
      forwarder.isDraining = true;
      router.stop();
      return drain(DRAIN_MS);
    },
  };
}

// Finds a client that has vanished, as late as Traefik does.
const KEEP_ALIVE_AFTER_MS = 180_000;
// For a client that comes while the sidecar first reads the cluster.
const WAIT_MS = 10_000;

interface ClientListener {
  server: Server;
  /** Finishes the requests under way, and cuts off what outlasts the deadline. */
  drain: (deadlineMs: number) => Promise<void>;
}

export function createListener(dispatch: Dispatch): ClientListener {
  const connections = new Set<ClientConnection>();
  const server = createServer(
    { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_AFTER_MS },
    (client) => {
      client.on("error", () => client.destroy());
      const deadline = setTimeout(() => refuseSocket(client.resume(), 503), WAIT_MS).unref();
      void dispatch.gate.isInformed.then(() => {
        clearTimeout(deadline);
        if (!client.writable) return;
        const connection = new ClientConnection(client, dispatch);
        connections.add(connection);
        client.on("close", () => connections.delete(connection));
      });
    },
  );
  const clock = setInterval(() => connections.forEach((connection) => connection.tick()), 1_000).unref();
  server.once("close", () => clearInterval(clock));
  return {
    server,
    async drain(deadlineMs) {
      const deadline = setTimeout(() => connections.forEach((each) => each.destroy()), deadlineMs);
      const closed = new Promise((resolve) => server.close(resolve));
      for (const connection of connections) connection.drain();
      await closed;
      clearTimeout(deadline);
    },
  };
}
