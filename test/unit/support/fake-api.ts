// An API server in memory, on loopback: lists, watches, single objects, versions and refusals. It validates nothing.
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterThisTest } from "./mock-api.js";
import { folderWith } from "./scratch.js";
import { Upstream } from "./upstream.js";
import { runCli, startCli, type CliResult, type RunningCli } from "./cli.js";

/* eslint-disable @typescript-eslint/no-explicit-any -- tests read and write objects of any kind */
type Json = any;

const OBJECT_PATH = /^\/apis?\/.*?v1\w*\/(?:namespaces\/([^/]+)\/)?([a-z]+)(?:\/([^/]+))?$/;

export class FakeApi {
  readonly store = new Upstream();
  /** Such as "PATCH /api/v1/namespaces/shop/services/web". Dry runs and Events are left out. */
  readonly writes: string[] = [];
  /** The status with which to refuse a request, given as "METHOD path?query". */
  refuse: (request: string) => number | undefined = () => undefined;
  kubeconfig = "";

  static async start(objects: object[] = []): Promise<FakeApi> {
    const api = new FakeApi();
    for (const object of objects) api.put(object);
    const server = createServer((request, response) => void api.answer(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterThisTest(() => server.close().closeAllConnections());
    const config = {
      clusters: [
        { name: "fake", cluster: { server: `http://127.0.0.1:${(server.address() as AddressInfo).port}` } },
      ],
      users: [{ name: "fake", user: {} }],
      contexts: [{ name: "fake", context: { cluster: "fake", user: "fake" } }],
      "current-context": "fake",
    };
    api.kubeconfig = join(folderWith({ config: JSON.stringify(config) }), "config");
    return api;
  }

  put(object: Json): Json {
    const creationTimestamp = new Date().toISOString().replace(/\.\d+/, "");
    const { kind, metadata } = object;
    this.store.put({
      ...object,
      metadata: { creationTimestamp, uid: `${kind}-${metadata.name}`, ...metadata },
    });
    return this.get(kind, metadata.namespace, metadata.name);
  }

  get(kind: string, namespace: string | undefined, name: string): Json {
    return this.store
      .list(kind)
      .items.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
  }

  run(...args: string[]): Promise<CliResult> {
    return runCli([...args, "--kubeconfig", this.kubeconfig]);
  }

  /** For a command that is to be signalled. */
  start(...args: string[]): RunningCli {
    return startCli([...args, "--kubeconfig", this.kubeconfig]);
  }

  /** Runs `nearhop serve` until the test ends. */
  serve(...args: string[]): RunningCli {
    const cli = startCli(["serve", "--host=127.0.0.1", "--port=0", "--kubeconfig", this.kubeconfig, ...args]);
    afterThisTest(() => cli.signal("SIGINT"));
    return cli;
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "", url = "" } = request;
    const body = await text(request);
    const refusal = this.refuse(`${method} ${url}`);
    if (!refusal && method === "GET" && this.store.answer(url, response)) return;
    const [code, object] = refusal
      ? [refusal]
      : this.handle(method, new URL(url, "http://api"), body && JSON.parse(body));
    const status = { kind: "Status", code, message: `${method} ${url} gets ${code}` };
    response.writeHead(code, { "content-type": "application/json" }).end(JSON.stringify(object ?? status));
  }

  private handle(method: string, { pathname, searchParams }: URL, body: Json): [number, Json?] {
    if (pathname === "/version") return [200, { gitVersion: "v1.34.0" }];
    if (searchParams.has("dryRun") || pathname.endsWith("/events")) return [200, body];
    const [, namespace, plural = "", name = body?.metadata?.name] = OBJECT_PATH.exec(pathname) ?? [];
    const kind = Upstream.kindOf(plural) ?? "";
    const stored = this.get(kind, namespace, name);
    if (method === "GET") return stored ? [200, stored] : [404];
    if (method === "POST" ? stored : !stored) return [stored ? 409 : 404];
    const version = body?.metadata?.resourceVersion;
    if (version && version !== stored?.metadata.resourceVersion) return [409];
    this.writes.push(`${method} ${pathname}`);
    if (method === "DELETE") {
      this.store.remove(stored);
      return [200];
    }
    const next = method === "PATCH" ? merged(stored, body) : body;
    return [200, this.put({ kind, ...next, metadata: { ...next.metadata, namespace } })];
  }
}

/** RFC 7386. */
function merged(target: Json, patch: Json): Json {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}
