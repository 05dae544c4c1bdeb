import { createServer, STATUS_CODES, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { Counter } from "prom-client";
import { listen } from "../../util/listen.js";
import { Forwarder, type ForwardOptions } from "../forwarding/forwarder.js";
import { makeDrainable, SERVER_OPTIONS } from "../forwarding/server.js";
import { refuseUpgrade } from "../forwarding/tunnel.js";
import type { Listener, SidecarParts } from "../run.js";
import { plainAddress, replaceForwardedHeaders } from "./forwarded.js";
import { passHttp2To } from "./http2.js";
import { Pool } from "./pool.js";
import { Router, type Destination } from "./router.js";

export interface ProxyOptions {
  port: number;
  host?: string;
  controllerPort: number;
  front: readonly string[];
}

// As NGINX's proxy_read_timeout. The controller's own timeouts govern what goes to it.
const FRONTED_IDLE_MS = 60_000;
// Within a pod's default 30 s of grace.
const DRAIN_MS = 25_000;

export async function startProxy(
  { sidecar, registry, log }: SidecarParts,
  options: ProxyOptions,
): Promise<Listener> {
  const router = new Router(sidecar, options.front);
  const forwarder = new Forwarder();
  const controllerPool = new Pool();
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

  const answer = (response: ServerResponse, status: number): void => {
    failures.inc({ status });
    response.writeHead(status, { "Content-Type": "text/plain" }).end(`${STATUS_CODES[status] ?? ""}\n`);
  };
  const refuse: ForwardOptions["refuse"] = (response, { status }) => answer(response, status);
  const destinationOf = (request: IncomingMessage): Destination => {
    try {
      const fronted = router.route(request.headers.host, request.url ?? "");
      if (fronted) {
        replaceForwardedHeaders(request);
        return fronted;
      }
    } catch (error) {
      log.error({ err: error }, "matching failed, so the controller gets the request");
    }
    // The pod's own address and not loopback, to which some controllers show their status pages.
    const controller = {
      host: plainAddress(request.socket.localAddress),
      port: options.controllerPort,
      agent: controllerPool,
    };
    return { tier: "controller", upstreams: [controller] };
  };

  const server = createServer(SERVER_OPTIONS, (request, response) => {
    const { tier, upstreams } = destinationOf(request);
    requests.inc({ tier });
    if (tier === "none") answer(response, 503);
    else
      forwarder.forward(request, response, {
        upstream: (attempt) => upstreams[attempt],
        refuse,
        idleMs: tier === "controller" ? 0 : FRONTED_IDLE_MS,
      });
  });
  server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    const { tier, upstreams } = destinationOf(request);
    requests.inc({ tier });
    if (tier === "none") refuseUpgrade(socket, 503);
    else forwarder.upgrade(request, socket, head, ...upstreams);
  });
  passHttp2To(server, options.controllerPort, () => requests.inc({ tier: "controller" }));
  const drain = makeDrainable(server);
  return {
    port: await listen(server, options.port, options.host),
    stop() {
      forwarder.isDraining = true;
      return drain(DRAIN_MS);
    },
  };
}
