// The `backend` image: says who answered and what it was asked, over HTTP/1.1, WebSockets and, one port up, h2c.
// `?delay=MS` holds an answer back, and with `?sick=NODE` the pod on that node answers 503.
// With `?flaky=N` it answers 500 to every Nth request. After /-/fault/500 or /-/fault/hang it does that to all but its probe.
// With `?capacity=N` it answers 503 to what a host sends beyond N requests a second.
import { createServer } from "node:http";
import { createServer as createHttp2Server } from "node:http2";
import { WebSocketServer } from "ws";

const {
  POD_NAME: pod = process.env.HOSTNAME ?? "",
  NODE_NAME: node = "",
  PORT = "8080",
  LISTEN_AFTER_MS = "0",
} = process.env;
let ready = true;
let draining = false;
let fault = "none";
/** @type {(() => void)[]} */
const hung = [];
/** @type {Map<string | undefined, number>} */
const counts = new Map();

/** @type {Map<string | undefined, { left: number, at: number }>} */
const allowances = new Map();

/**
 * A token bucket that holds one second's requests. Each host has its own, so routes can be compared on the same pods.
 * @param {string | undefined} host
 * @param {number} perSecond
 */
function admits(host, perSecond) {
  const at = performance.now();
  const last = allowances.get(host) ?? { left: perSecond, at };
  const left = Math.min(perSecond, last.left + ((at - last.at) * perSecond) / 1000);
  allowances.set(host, { left: left >= 1 ? left - 1 : left, at });
  return left >= 1;
}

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
  if (path.startsWith("/-/fault/")) {
    fault = path.slice("/-/fault/".length);
    for (const resume of hung.splice(0)) resume();
  }
  const suffered = path.startsWith("/-/") ? "none" : fault;
  if (suffered === "hang") return void hung.push(() => answer(request, response));
  const count = query.has("flaky") ? (counts.get(headers.host) ?? 0) + 1 : 0;
  if (count > 0) counts.set(headers.host, count);
  const isBroken = suffered === "500" || count % Number(query.get("flaky")) === 0;
  const isFull = query.has("capacity") && !admits(headers.host, Number(query.get("capacity")));
  const respond = () => {
    const refuses = isFull || (path === "/-/ready" && !ready) || query.get("sick") === node;
    response.writeHead(refuses ? 503 : isBroken ? 500 : 200, {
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
setTimeout(() => server.listen(Number(PORT), "0.0.0.0"), Number(LISTEN_AFTER_MS));

const sockets = new Set();
server.on("connection", (socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));

process.on("SIGTERM", () => {
  draining = true;
  server.close(() => process.exit(0));
  // To Node a connection that has sent nothing is not idle, so close() would wait for it.
  for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
});
