import type { IncomingMessage, ServerResponse } from "node:http";
import {
  GONE,
  isTrue,
  JSON_TYPE,
  parseReadRequest,
  sendStatus,
  TOKEN_PREFIX,
  type ReadRequest,
} from "../protocol.js";
import { isOwnVersion } from "../versions.js";
import type { ServiceAccountProjection } from "./account.js";
import { FallbackWatch, type FallbackParts } from "./fallback-watch.js";
import type { FilteringClient } from "./filtering-client.js";
import type { Passthrough, Tap } from "./passthrough.js";
import type { Repeater } from "./repeater.js";

interface ApiParts extends FallbackParts {
  filtering: FilteringClient;
  passthrough: Pick<Passthrough, "forward">;
  account: Pick<ServiceAccountProjection, "isPodToken">;
  /** Only for a controller that can miss a change. */
  repeater?: Repeater;
}

/** What the controller takes for the API server. It decides who answers each request. */
export class FilterApi {
  /** Ends each watch that goes to the API server only because nothing filters. */
  private readonly unfiltered = new Set<() => void>();

  constructor(private readonly parts: ApiParts) {
    parts.filtering.process.on("serving", () => this.endUnfiltered());
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { filtering, passthrough, repeater } = this.parts;
    const read = parseReadRequest(request);
    if (!read) {
      const tap = repeater?.tapRoutes(request);
      passthrough.forward(request, response, tap && this.isFromPod(request) ? tap : undefined);
      return;
    }
    const token = read.query.get("continue");
    const isAnswerable =
      read.matches !== undefined && this.isFromPod(request) && (!token || token.startsWith(TOKEN_PREFIX));
    if (isAnswerable && filtering.process.isServing) {
      const isAnswered = await filtering.ask(request, response, repeater?.tapSlices(read, filtering));
      if (isAnswered) return;
    }
    if (response.destroyed) return;
    if (isAnswerable && token) sendStatus(response, 410, "The continue token has expired.");
    else this.readUnfiltered(read, isAnswerable, request, response);
  }

  endUnfiltered(): void {
    for (const end of this.unfiltered) end();
  }

  private isFromPod({ headers }: IncomingMessage): boolean {
    const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1];
    const impersonates = Object.keys(headers).some((name) => name.startsWith("impersonate-"));
    return token !== undefined && !impersonates && this.parts.account.isPodToken(token);
  }

  /** The API server never sees a resourceVersion of the filter's. */
  private readUnfiltered(
    read: ReadRequest,
    isAnswerable: boolean,
    request: IncomingMessage,
    response: ServerResponse,
  ): void {
    const { client, passthrough, repeater } = this.parts;
    const tap = isAnswerable ? repeater?.tapSlices(read, client) : undefined;
    const query = new URLSearchParams(read.query);
    const isWatch = read.verb === "watch";
    if (isOwnVersion(query.get("resourceVersion"))) {
      if (isWatch && !isTrue(query.get("sendInitialEvents"))) {
        // A fallback watch reads with the pod's token, so it serves only a caller who has that token.
        if (isAnswerable) this.fallBack(read, response, tap);
        else response.writeHead(200, JSON_TYPE).end(`${JSON.stringify(GONE)}\n`);
        return;
      }
      query.delete("resourceVersion");
      if (!isWatch) query.delete("resourceVersionMatch");
      request.url = `${request.url?.split("?")[0] ?? ""}?${query.toString()}`;
    }
    if (isAnswerable && isWatch) this.endOnceServing(response, () => response.destroy());
    passthrough.forward(request, response, tap);
  }

  private fallBack(read: ReadRequest, response: ServerResponse, tap?: Tap): void {
    const watch = new FallbackWatch(read, response, this.parts, tap);
    this.endOnceServing(response, () => watch.end());
    watch.start();
  }

  private endOnceServing(response: ServerResponse, end: () => void): void {
    this.unfiltered.add(end);
    response.once("close", () => this.unfiltered.delete(end));
  }
}
