import {
  request as httpRequest,
  type ClientRequest,
  type IncomingMessage,
  type ServerResponse,
} from "node:http";
import { stringify } from "node:querystring";
import { pipeline } from "node:stream";
import { json } from "node:stream/consumers";
import type { CallOptions } from "../../../kube/client/client.js";
import { answerTo } from "../../../util/net.js";
import type { Supervisor } from "../../worker/supervisor.js";
import { NOT_ANSWERED } from "../link.js";
import { JSON_TYPE } from "../protocol.js";
import type { Tap } from "./passthrough.js";

const TIMEOUT_MS = 10_000;

/** Puts reads to the filtering process. */
export class FilteringClient {
  private readonly asked = new Set<ClientRequest>();

  constructor(
    readonly process: Supervisor,
    private readonly socketPath: string,
  ) {
    process.on("stalled", () => this.asked.forEach((outgoing) => outgoing.destroy()));
  }

  /** Resolves to false, with the response untouched, if it gave no answer. */
  ask(request: IncomingMessage, response: ServerResponse, tap?: Tap): Promise<boolean> {
    const { socketPath } = this;
    return new Promise((resolve) => {
      const outgoing = httpRequest({ socketPath, path: request.url, agent: false }, (answer) => {
        const { statusCode = NOT_ANSWERED } = answer;
        resolve(statusCode !== NOT_ANSWERED);
        if (statusCode === NOT_ANSWERED) answer.resume();
        else {
          response.writeHead(statusCode, JSON_TYPE).flushHeaders();
          // A watch that is cut off is opened again at once.
          pipeline(answer, tap && statusCode === 200 ? tap(response) : response, () => undefined);
        }
      });
      this.asked.add(outgoing.once("close", () => this.asked.delete(outgoing)));
      response.once("close", () => outgoing.destroy());
      outgoing.on("error", () => resolve(false)).end();
    });
  }

  async get<T>(path: string, { query, timeoutMs = TIMEOUT_MS }: CallOptions = {}): Promise<T> {
    const outgoing = httpRequest({
      socketPath: this.socketPath,
      path: `${path}?${stringify(query)}`,
      agent: false,
      signal: AbortSignal.timeout(timeoutMs),
    });
    const answer = await answerTo(outgoing.end());
    if (answer.statusCode === 200) return json(answer) as Promise<T>;
    answer.resume();
    throw new Error(`The filtering process did not answer GET ${path}.`);
  }
}
