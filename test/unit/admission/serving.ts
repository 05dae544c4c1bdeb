import { once } from "node:events";
import type { IncomingHttpHeaders, IncomingMessage, OutgoingHttpHeaders, ClientRequest } from "node:http";
import { Agent, request } from "node:https";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { applyPatch, type Operation } from "rfc6902";
import type { ReviewResponse } from "../../../admission/webhook/review.js";
import { createAuthority, issueLeaf, type KeyPair } from "../../../util/x509.js";
import { documents } from "../cli/objects.js";
import { folderWith } from "../support/scratch.js";
import { startCli, type CliResult, type RunningCli } from "../support/cli.js";

const HOST = "127.0.0.1";
const DAY_MS = 86_400_000;
const authority = await createAuthority(30 * DAY_MS);

export const newLeaf = (days = 1): Promise<KeyPair> => issueLeaf(authority, [HOST], days * DAY_MS);

export interface Reply {
  status?: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/** `nearhop serve -f` on loopback, and a client that checks its certificate and keeps connections alive. */
export class Server {
  private readonly agent = new Agent({ keepAlive: true, ca: authority.cert });

  private constructor(
    readonly cli: RunningCli,
    readonly files: KeyPair,
    public port = 0,
  ) {}

  static async start(objects: object[], args: string[] = []): Promise<Server> {
    const folder = folderWith({ ...(await newLeaf()) });
    const files = { cert: join(folder, "cert"), key: join(folder, "key") };
    const cli = startCli(
      [
        "serve",
        "-f",
        "-",
        "--host",
        HOST,
        "--port",
        "0",
        "--tls-cert",
        files.cert,
        "--tls-key",
        files.key,
        ...args,
      ],
      { stdin: documents(...objects) },
    );
    const server = new Server(cli, files);
    server.port = (await server.logged("listening")).port as number;
    return server;
  }

  /** Waits for a line of the log. */
  async logged(message: string): Promise<Record<string, unknown>> {
    for (let tries = 0; tries < 3000; tries++) {
      const line = this.cli.printed.stderr.split("\n").find((each) => each.includes(`"msg":"${message}`));
      if (line) return JSON.parse(line);
      await sleep(10);
    }
    throw new Error(`The server never logged "${message}": ${this.cli.printed.stderr}`);
  }

  open(method: string, path: string, headers?: OutgoingHttpHeaders): ClientRequest {
    return request({ host: HOST, port: this.port, agent: this.agent, method, path, headers });
  }

  get(path: string): Promise<Reply> {
    return replyTo(this.open("GET", path).end());
  }

  post(body: string, path = "/mutate"): Promise<Reply> {
    return replyTo(this.open("POST", path, { "content-type": "application/json" }).end(body));
  }

  async review(object: Reviewed, fields?: object): Promise<ReviewResponse["response"]> {
    return (JSON.parse((await this.post(reviewOf(object, fields))).body) as ReviewResponse).response;
  }

  /** The next request makes a new connection. */
  disconnect(): void {
    this.agent.destroy();
  }

  stop(): Promise<CliResult> {
    this.disconnect();
    this.cli.signal("SIGINT");
    return this.cli.finished;
  }
}

export async function replyTo(sent: ClientRequest): Promise<Reply> {
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}

export interface Reviewed {
  apiVersion: string;
  kind: string;
  metadata: object;
}

export const UID = "0df28fbd-5f5f-4e0c-9c5b-6d2f1a7c3b11";

/** A creation in the namespace `shop`, unless `fields` say otherwise. */
export function reviewOf(object: Reviewed, fields?: object): string {
  const [version, group = ""] = object.apiVersion.split("/").reverse();
  const request = {
    uid: UID,
    kind: { group, version, kind: object.kind },
    namespace: "shop",
    operation: "CREATE",
    object,
    oldObject: null,
    dryRun: false,
    options: { kind: "CreateOptions", fieldManager: "kubectl" },
    ...fields,
  };
  return JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request });
}

/** What the API server would store. Throws if the patch does not apply. */
export function patched<T>(object: T, { patch }: ReviewResponse["response"]): T {
  const copy = JSON.parse(JSON.stringify(object)) as T;
  const operations = patch ? (JSON.parse(Buffer.from(patch, "base64").toString()) as Operation[]) : [];
  const failure = applyPatch(copy, operations).find(Boolean);
  if (failure) throw failure;
  return copy;
}
