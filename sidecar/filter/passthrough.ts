import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent } from "node:https";
import type { Duplex } from "node:stream";
import { TRUST_AS_GO_DOES, type ApiClient } from "../../kube/client/client.js";
import { hasStatus } from "../../kube/client/errors.js";
import { detailOf } from "../../util/errors.js";
import type { KubeObject } from "../../routing/index.js";
import { Forwarder, type Upstream } from "../forwarding/forwarder.js";
import { isOwnVersion } from "./watch-cache.js";
import { isTrue, type ReadRequest } from "./read-request.js";
import { JSON_TYPE, sendStatus } from "./status.js";
import { stateThenGone } from "./watch-stream.js";
import { writeEvents } from "./watches.js";

/** Sends requests on to the API server, under the caller's own credentials. */
export class Passthrough {
  private readonly forwarder = new Forwarder();
  // Keep-alive probes find a dead API server under a quiet watch, as the controller's own client would.
  private readonly agent = new Agent({
    keepAlive: true,
    keepAliveMsecs: 15_000,
    timeout: 30_000,
    ...TRUST_AS_GO_DOES,
  });

  constructor(
    private readonly client: ApiClient,
    private readonly ca: () => string,
  ) {}

  forward(request: IncomingMessage, response: ServerResponse): void {
    const upstream = this.upstreamFor(request);
    this.forwarder.forward(request, response, {
      upstream: (attempt) => (attempt === 0 ? upstream : undefined),
      idleMs: 0,
      refuse: (_response, { cause }) => sendUnreachable(response, cause),
    });
  }

  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
    this.forwarder.upgrade(request, socket, head, this.upstreamFor(request));
  }

  /** As `forward`, but the API server never sees a resourceVersion of the filter's. */
  async forwardRead(
    request: IncomingMessage,
    response: ServerResponse,
    read: ReadRequest,
    isPodToken: boolean,
  ): Promise<void> {
    const query = new URLSearchParams(read.query);
    if (isOwnVersion(query.get("resourceVersion"))) {
      if (read.verb === "watch" && !isTrue(query.get("sendInitialEvents"))) {
        await this.restartWatch(response, read, isPodToken);
        return;
      }
      query.delete("resourceVersion");
      if (read.verb !== "watch") query.delete("resourceVersionMatch");
      request.url = `${request.url?.split("?")[0] ?? ""}?${query.toString()}`;
    }
    this.forward(request, response);
  }

  close(): void {
    this.agent.destroy();
  }

  /** The state is read with the pod's token, so it is sent only to a caller who has that token. */
  private async restartWatch(
    response: ServerResponse,
    { collection, kind, apiVersion, matches }: ReadRequest,
    isPodToken: boolean,
  ): Promise<void> {
    let items: KubeObject[] = [];
    if (isPodToken && matches) {
      try {
        ({ items } = await this.client.get<{ items: KubeObject[] }>(collection, { timeoutMs: 10_000 }));
      } catch (error) {
        // After a refusal the caller is sent to list for itself, and gets that refusal first hand.
        if (!hasStatus(error, 401, 403)) {
          sendUnreachable(response, error);
          return;
        }
      }
    }
    const state = items.filter((item) => matches?.(item)).map((item) => ({ ...item, kind, apiVersion }));
    await writeEvents(response.writeHead(200, JSON_TYPE), stateThenGone(state, Date.now() * 1000 + 1));
    response.end();
  }

  private upstreamFor(request: IncomingMessage): Upstream {
    const { host, hostname, port } = this.client.server;
    request.headers.host = host;
    // Node joins repeated headers, and the API server would take two groups for one.
    for (const name of Object.keys(request.headers))
      if (name.startsWith("impersonate-")) request.headers[name] = request.headersDistinct[name];
    return {
      host: hostname.replace(/^\[|\]$/g, ""),
      port: Number(port || 443),
      agent: this.agent,
      ca: this.ca(),
    };
  }
}

function sendUnreachable(response: ServerResponse, cause: unknown): void {
  sendStatus(response, 503, `The nearhop sidecar could not read from the API server: ${detailOf(cause)}.`);
}
