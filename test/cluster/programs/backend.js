// The `backend` image: says who answered and what it was asked, over HTTP/1.1, WebSockets and, one port up, h2c.
// `?delay=MS` holds an answer back, and with `?sick=NODE` the pod on that node answers 503.
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { WebSocketServer } from "ws";

const { POD_NAME: pod = process.env.HOSTNAME ?? "", NODE_NAME: node = "", PORT = "8080" } = process.env;
let ready = true;
let draining = false;

/**
 * @param {import("node:http").IncomingMessage | import("node:http2").Http2ServerRequest} request
 * @param {{ writeHead(status: number, headers: Record<string, string>): unknown, end(body: string): unknown }} response
 */
function answer(request, response) {
  const { url: path = "", method, headers } = request;
  const address = request.socket.localAddress ?? "";
  const query = new URLSearchParams(path.split("?")[1]);
  if (path === "/-/fail-readiness") ready = false;
  if (path === "/-/pass-readiness") ready = true;
  const respond = () => {
    response.writeHead((path === "/-/ready" && !ready) || query.get("sick") === node ? 503 : 200, {
      "content-type": "application/json",
      "x-pod": pod,
      "x-node": node,
      "x-address": address,
      ...(draining && request.httpVersionMajor === 1 && { connection: "close" }),
    });
    response.end(JSON.stringify({ pod, node, address, method, path, headers }));
  };
  const delayMs = Number(query.get("delay"));
  request.resume().on("end", delayMs ? () => setTimeout(respond, delayMs) : respond);
}

const server = createServer(answer);
createHttp2Server(answer).listen(Number(PORT) + 1, "0.0.0.0");
new WebSocketServer({ server }).on("connection", (socket) => {
  socket
    .on("message", () => socket.send(JSON.stringify({ pod, node })))
    .on("error", () => socket.terminate());
});

// Outlast a controller's idle pool: if this side closes first, a request in flight is lost.
server.keepAliveTimeout = 120_000;
server.listen(Number(PORT), "0.0.0.0");

const sockets = new Set();
server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));

process.on("SIGTERM", () => {
  draining = true;
  server.close(() => process.exit(0));
  // To Node a connection that has sent nothing is not idle, so close() would wait for it.
  for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
});
