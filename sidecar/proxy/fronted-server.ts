import {
  createServer,
  STATUS_CODES,
  type IncomingMessage,
  type Server,
  type ServerResponse,
} from "node:http";
import type { Forwarder, ForwardOptions } from "../forwarding/forwarder.js";
import { keepRepeatedHeaders } from "../forwarding/headers.js";
import { SERVER_OPTIONS } from "../forwarding/server.js";
import { refuseUpgrade } from "../forwarding/tunnel.js";
import type { Outcomes } from "../health/alarms.js";
import { replaceForwardedHeaders } from "./forwarded.js";
import type { FrontedStream } from "./fronted-stream.js";
import type { Destination } from "./router.js";

/** Sends requests past the controller. It listens on no port: its connections are `FrontedStream`s. */
export function createFrontedServer(forwarder: Forwarder, onFailure: (status: number) => void): Server {
  const answer = (response: ServerResponse, status: number): void => {
    onFailure(status);
    response.writeHead(status, { "Content-Type": "text/plain" }).end(`${STATUS_CODES[status] ?? ""}\n`);
  };
  const refuse: ForwardOptions["refuse"] = (response, { status }) => answer(response, status);

  const server = createServer(SERVER_OPTIONS, (request, response) => {
    const destination = admit(request);
    if (!destination) return;
    const { listener } = streamOf(request);
    response.on("finish", () => listener.onAnswered());
    const { tier, upstreams, outcomes } = destination;
    outcomes.open++;
    response.on("close", () => count(response, outcomes));
    if (tier === "none") answer(response, 503);
    else forwarder.forward(request, response, { upstream: (attempt) => upstreams[attempt], refuse });
  });
  server.on("upgrade", (request: IncomingMessage) => {
    const destination = admit(request);
    if (!destination) return;
    const { socket, held } = streamOf(request).listener.release();
    if (destination.tier === "none") refuseUpgrade(socket, 503);
    else forwarder.upgrade(request, socket, held, ...destination.upstreams);
  });
  // Past the default count Node drops headers silently, and one of them may frame the body.
  server.maxHeadersCount = 0;
  return server;
}

function count({ headersSent, statusCode }: ServerResponse, outcomes: Outcomes): void {
  outcomes.open--;
  outcomes.ended++;
  if (!headersSent || statusCode === 504) outcomes.late++;
  else if (statusCode >= 500) outcomes.failed++;
}

const streamOf = ({ socket }: IncomingMessage): FrontedStream => socket as unknown as FrontedStream;

/** A request that Node found within another's bytes was never routed, and ends the connection. */
function admit(request: IncomingMessage): Destination | undefined {
  const stream = streamOf(request);
  const { destination } = stream;
  stream.destination = undefined;
  if (!destination) {
    stream.destroy();
    return undefined;
  }
  keepRepeatedHeaders(request);
  replaceForwardedHeaders(request);
  return destination;
}
