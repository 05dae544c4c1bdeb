// Plain JavaScript, so that it also runs unbuilt in another network namespace.
import http from "node:http";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";

/**
 * @typedef {object} LoadOptions
 * @property {string} url
 * @property {string} [host] The Host header and TLS server name.
 * @property {string} [path] Sent byte for byte, in place of the URL's normalised path.
 * @property {string} [method]
 * @property {Record<string, string>} [headers]
 * @property {string} [body]
 * @property {string} [ca] Without it, any certificate is accepted.
 * @property {number} [requests] Default: as many as fit.
 * @property {number} [durationMs] Default 60,000.
 * @property {number} [connections] Default 8.
 * @property {boolean} [keepAlive] Default true.
 * @property {number} [pauseMs] Between requests on one connection. Default 0.
 * @property {number} [perSecond] Sends at this rate whatever the answers, on as many connections as that takes.
 * @property {boolean} [resends] As a browser does, sends a request once more if an idle connection closed under it.
 * @property {number} [holdMs] For a `ws:` URL, how long to stay connected before the one message. Default 0.
 * @property {number} [timeoutMs] For each request. Default 2,000.
 */

/**
 * @typedef {object} Sample
 * @property {number} at When it was sent, in epoch milliseconds.
 * @property {number} ms
 * @property {number} status 0 if no whole response came.
 * @property {string} [pod]
 * @property {string} [node]
 * @property {string} [error]
 */

/** @typedef {{ status: number, headers: http.IncomingHttpHeaders, body: string }} Reply */

/**
 * Sends one request, on a connection of its own unless an agent is given.
 * @param {LoadOptions} options
 * @param {http.Agent | false} agent
 * @returns {Promise<Reply>}
 */
export function send({ url, host, path, method, headers, body, ca, timeoutMs = 2000 }, agent = false) {
  return new Promise((resolve, reject) => {
    const options = {
      agent,
      method,
      ca,
      rejectUnauthorized: ca !== undefined,
      headers: { ...headers, ...(host && { host }) },
      ...(path && { path }),
    };
    const request = transport(url).request(url, options, (response) => {
      let text = "";
      response.setEncoding("utf8").on("data", (chunk) => (text += chunk));
      response.on("error", reject);
      response.on("end", () =>
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: text }),
      );
    });
    const timer = setTimeout(() => request.destroy(new Error("timed out")), timeoutMs);
    request.on("close", () => clearTimeout(timer));
    request
      .on("error", (error) => reject(Object.assign(error, { wasReused: request.reusedSocket })))
      .end(body);
  });
}

/**
 * Adds to `samples` until the count or the time is reached, or `signal` aborts.
 * @param {LoadOptions} options
 * @param {Sample[]} samples
 * @param {AbortSignal} [signal]
 */
export async function generate(options, samples = [], signal) {
  if (options.perSecond) return generateAtRate(options, 1000 / options.perSecond, samples, signal);
  const { connections = 8, keepAlive = true, durationMs = 60_000, pauseMs = 0 } = options;
  const deadline = Date.now() + durationMs;
  let left = options.requests ?? Infinity;
  const connection = async () => {
    const agent = new (transport(options.url).Agent)({ keepAlive, maxSockets: 1 });
    while (left-- > 0 && Date.now() < deadline && !signal?.aborted) {
      samples.push(await sample(options, agent));
      if (pauseMs > 0) await sleep(pauseMs);
    }
    agent.destroy();
  };
  await Promise.all(Array.from({ length: connections }, connection));
  return samples;
}

/**
 * A client that waits for each answer sends a hanging route few requests, and so hides most of its outage.
 * @param {LoadOptions} options
 * @param {number} intervalMs
 * @param {Sample[]} samples
 * @param {AbortSignal} [signal]
 */
async function generateAtRate(options, intervalMs, samples, signal) {
  const { keepAlive = true, durationMs = 60_000, requests = Infinity } = options;
  const agent = new (transport(options.url).Agent)({ keepAlive });
  const start = performance.now();
  const sent = [];
  while (sent.length < Math.min(requests, durationMs / intervalMs) && !signal?.aborted) {
    sent.push(sample(options, agent).then((each) => samples.push(each)));
    await sleep(Math.max(start + sent.length * intervalMs - performance.now(), 0));
  }
  await Promise.all(sent);
  agent.destroy();
  return samples;
}

/**
 * Opens a WebSocket, has one message answered, and closes it. That counts as a 200.
 * @param {LoadOptions} options
 * @returns {Promise<Reply>}
 */
function exchange({ url, host, holdMs = 0, timeoutMs = 2000 }) {
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(url, { headers: host ? { host } : {} });
    const timer = setTimeout(() => socket.terminate(), holdMs + timeoutMs);
    socket.on("open", () => setTimeout(() => socket.send("who", () => undefined), holdMs));
    socket.on("message", (body) => {
      const { pod, node } = JSON.parse(String(body));
      resolve({ status: 200, headers: { "x-pod": pod, "x-node": node }, body: String(body) });
      socket.close();
    });
    socket.on("error", reject).on("close", () => {
      clearTimeout(timer);
      reject(new Error("closed without an answer"));
    });
  });
}

/**
 * @param {LoadOptions} options
 * @param {http.Agent} agent
 * @returns {Promise<Sample>}
 */
async function sample(options, agent) {
  const at = Date.now();
  const start = performance.now();
  const outcome = await attempt(options, agent).then(
    ({ status, headers }) => ({
      status,
      pod: headers["x-pod"]?.toString(),
      node: headers["x-node"]?.toString(),
    }),
    (error) => ({ status: 0, error: String(error) }),
  );
  return { at, ms: performance.now() - start, ...outcome };
}

/**
 * @param {LoadOptions} options
 * @param {http.Agent} agent
 * @returns {Promise<Reply>}
 */
function attempt(options, agent) {
  if (options.url.startsWith("ws:")) return exchange(options);
  return send(options, agent).catch((error) => {
    if (options.resends && error.wasReused && error.code === "ECONNRESET") return send(options);
    throw error;
  });
}

/** @param {string} url */
function transport(url) {
  return url.startsWith("https:") ? https : http;
}
