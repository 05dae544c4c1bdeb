// `nearhop sidecar filter` in this process, in front of a mock API server.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { createServer, request } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { afterEach } from "@jest/globals";
import { createAuthority, issueLeaf } from "../../../util/x509.js";
import type { KubeObject } from "../../../routing/objects/objects.js";
import { until } from "../support/mock-api.js";
import { folderWith } from "../support/scratch.js";
import { startCli, type RunningCli } from "../support/cli.js";
import { slice } from "../support/objects.js";
import { Upstream, type WireEvent } from "../support/upstream.js";
import { keyed, NODES, pod, podsIn, POLICY } from "./viewing.js";

export const SLICES = "/apis/discovery.k8s.io/v1/endpointslices";
export const NEAR = ["1.1"];
export const ALL = ["1.1", "2.1", "3.1"];

export const summary = (events: WireEvent[]) =>
  events.map(({ type, object }) =>
    [type, object.code ?? object.metadata.name, ...podsIn(object)].join(" ").trim(),
  );

const authority = await createAuthority(86_400_000);
const serving = await issueLeaf(authority, ["127.0.0.1"], 86_400_000);
const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function tokenFor(name: string, lifeSeconds = 3600): string {
  const claims = JSON.stringify({ exp: Math.floor(Date.now() / 1000) + lifeSeconds });
  return `${name}.${Buffer.from(claims).toString("base64url")}.signature`;
}

export class RunningFilter {
  readonly upstream = new Upstream();
  readonly token = tokenFor("first");
  readonly from = folderWith({ token: this.token, "ca.crt": authority.cert, namespace: "ingress" });
  readonly to = join(folderWith({}), "account");
  readonly state = folderWith({});
  /** The requests that reached the API server. */
  readonly seen: IncomingMessage[] = [];
  /** The API server answers 403 to a URL that matches. */
  forbidden?: RegExp;
  /** And 429 to one that matches this. */
  throttled?: RegExp;
  private readonly server = createServer(serving, (incoming, response) => {
    const { url = "", headers } = incoming;
    this.seen.push(incoming);
    if (!headers.authorization?.endsWith(".signature")) response.writeHead(401).end("{}");
    else if (this.forbidden?.test(url)) response.writeHead(403).end("{}");
    else if (this.throttled?.test(url)) response.writeHead(429, { "Retry-After": "0" }).end("{}");
    else if (!this.upstream.answer(url, response)) response.writeHead(418).end("{}");
  });
  private cli?: RunningCli;
  port = 0;

  /** No route names the Service, so nothing is probed. */
  constructor(private readonly env: NodeJS.ProcessEnv = {}) {
    const slices = [
      slice([pod("2.1")], { name: "web-a" }),
      slice([pod("1.1"), pod("3.1")], { name: "web-b" }),
    ];
    for (const object of [...NODES, keyed(undefined, { [POLICY]: "auto" }), ...slices])
      this.upstream.put(object);
    cleanups.push(
      () => this.stopApi(),
      () => this.stop(),
    );
  }

  /** Each state that it has logged. */
  get states(): string[] {
    return Array.from(this.log.matchAll(/"state":"([\w-]+)"/g), ([, state = ""]) => state);
  }

  get log(): string {
    return this.cli?.printed.stderr ?? "";
  }

  async start(state: string | null = "active"): Promise<this> {
    if (!this.server.listening) await once(this.server.listen(0, "127.0.0.1"), "listening");
    const { port } = this.server.address() as AddressInfo;
    this.cli = startCli(
      [
        "sidecar",
        ...this.modeArguments,
        "--node=n1",
        `--port=${this.port}`,
        `--from=${this.from}`,
        `--to=${this.to}`,
      ],
      { env: { KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: String(port), ...this.env } },
    );
    let hasEnded = false;
    void this.cli.finished.then(() => (hasEnded = true));
    await until(() => hasEnded || this.log.includes("listening"));
    this.port = Number(/"port":(\d+)/.exec(this.log)?.[1]);
    if (!this.port) throw new Error(this.log);
    if (state) await this.reaches(state);
    return this;
  }

  async reaches(state: string): Promise<void> {
    await until(() => this.states.at(-1) === state);
    await new Promise(setImmediate);
  }

  async stop(): Promise<void> {
    this.cli?.signal("SIGTERM");
    await this.cli?.finished;
    this.port = 0;
  }

  /** Ends the filtering process, as a bug would. */
  crash(signal: NodeJS.Signals = "SIGKILL"): void {
    process.kill(Number([...this.log.matchAll(/"pid":(\d+)/g)].at(-1)?.[1]), signal);
  }

  stopApi(): void {
    this.server.close().closeAllConnections();
  }

  /** With the CA from `--to`, and by default the pod's first token. */
  open(path: string, headers: Record<string, string> = {}, method = "GET"): Promise<IncomingMessage> {
    const ca = readFileSync(join(this.to, "ca.crt"));
    const options = { host: "127.0.0.1", port: this.port, path, method, ca, agent: false };
    return new Promise((resolve, reject) => {
      const all = { authorization: `Bearer ${this.token}`, "user-agent": "controller", ...headers };
      request({ ...options, headers: all }, resolve)
        .on("error", reject)
        .end();
    });
  }

  async get(path: string, headers?: Record<string, string>, method?: string) {
    const response = await this.open(path, headers, method);
    return { status: response.statusCode, headers: response.headers, body: JSON.parse(await text(response)) };
  }

  /** The pods in a list of slices. */
  async pods(headers?: Record<string, string>): Promise<string[]> {
    const { items = [] } = (await this.get(SLICES, headers)).body as { items?: KubeObject[] };
    return items.flatMap(podsIn).sort();
  }

  async version(): Promise<string> {
    return (await this.get(SLICES)).body.metadata.resourceVersion;
  }

  /** `events` grows until the watch has `ended`. */
  async watch(query: string, headers?: Record<string, string>, path = SLICES) {
    const response = await this.open(`${path}?watch=true&${query}`, headers);
    const events: WireEvent[] = [];
    createInterface({ input: response })
      .on("line", (line) => events.push(JSON.parse(line)))
      .on("error", () => undefined);
    cleanups.push(() => response.destroy());
    return {
      events,
      ended: new Promise<WireEvent[]>((resolve) => response.once("close", () => resolve(events))),
    };
  }

  /** The URLs that it passed on for the controller. */
  passedOn(): (string | undefined)[] {
    return this.seen.filter(({ headers }) => headers["user-agent"] === "controller").map(({ url }) => url);
  }

  protected get modeArguments(): string[] {
    return ["filter", `--state=${this.state}`];
  }
}
