import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import { connect, type AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach } from "@jest/globals";
import { ApiClient, type Credentials } from "../../../kube/client/client.js";

export type Answer = (response: ServerResponse) => void;

export interface MockApi {
  url: URL;
  client: ApiClient;
  seen: { request: IncomingMessage; path: string; query: Record<string, string>; body: string }[];
}

const cleanups: (() => void)[] = [];
afterEach(() => {
  for (const cleanup of cleanups.splice(0).reverse()) cleanup();
});

export function afterThisTest(cleanup: () => void): void {
  cleanups.push(cleanup);
}

export function clientFor(credentials: Credentials): ApiClient {
  const client = new ApiClient(credentials);
  afterThisTest(() => client.close());
  return client;
}

/** Gives the answers in order, one to each request, and leaves later requests hanging. */
export async function mockApi(answers: Answer[], tls?: https.ServerOptions): Promise<MockApi> {
  const seen: MockApi["seen"] = [];
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on("request", async (request: IncomingMessage, response: ServerResponse) => {
    const { pathname: path, searchParams } = new URL(request.url ?? "", "http://mock");
    seen.push({ request, path, query: Object.fromEntries(searchParams), body: await text(request) });
    answers[seen.length - 1]?.(response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterThisTest(() => server.close().closeAllConnections());
  const url = new URL(`${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`);
  return { url, seen, client: clientFor({ server: url, requestOptions: async () => ({}) }) };
}

export const json =
  (body: unknown, code = 200, headers = {}): Answer =>
  (response) =>
    response.writeHead(code, headers).end(JSON.stringify(body));

export const status = (code: number, message = ""): Answer =>
  json({ kind: "Status", code, message }, code, { "Retry-After": "0" });

export const page = (names: string[], resourceVersion: string, next?: string): Answer =>
  json({
    kind: "ServiceList",
    metadata: { resourceVersion, continue: next },
    items: names.map((name) => ({ metadata: { name } })),
  });

export const hangUp: Answer = (response) => response.destroy();

export async function until(condition: () => boolean): Promise<void> {
  for (let tries = 0; !condition(); tries++) {
    if (tries > 4000) throw new Error(`Never came true: ${condition.toString()}`);
    await sleep(5);
  }
}

/** An HTTP proxy that tunnels to one mock, and records what it was asked for. */
export async function tunnelTo(target: URL): Promise<{ url: string; asked: unknown[] }> {
  const asked: unknown[] = [];
  const proxy = http.createServer().on("connect", (request, socket) => {
    asked.push(request.url);
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    pipeline(socket, connect(Number(target.port), target.hostname), socket, () => undefined);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  afterThisTest(() => proxy.close());
  return { url: `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`, asked };
}
