import type { IncomingMessage, ServerResponse } from "node:http";
import type { ServiceAccountProjection } from "./account.js";
import { isOwnToken, Lists } from "./lists.js";
import type { Passthrough } from "./passthrough.js";
import type { Cacher } from "./cacher.js";
import { parseReadRequest, type ReadRequest } from "./read-request.js";
import { JSON_TYPE, sendStatus } from "./status.js";
import { Watches } from "./watches.js";

/** What the controller takes for the API server. It decides which requests the filter answers itself. */
export class FilterApi {
  readonly watches = new Watches();
  private readonly lists = new Lists();
  /** Watches that pass through only because the filter stands aside. */
  private readonly unfiltered = new Set<ServerResponse>();

  constructor(
    private readonly cacher: Cacher,
    private readonly passthrough: Passthrough,
    private readonly account: Pick<ServiceAccountProjection, "isPodToken">,
  ) {
    cacher.onServingChange(() => {
      if (!cacher.isServing) this.watches.endAll();
      else for (const response of this.unfiltered) response.destroy();
    });
  }

  async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const read = parseReadRequest(request);
    if (!read) {
      this.passthrough.forward(request, response);
      return;
    }
    const isPodToken = this.isFromPod(request);
    const token = read.query.get("continue");
    const isAnswerable = isPodToken && read.matches !== undefined;
    if (isOwnToken(token) && isAnswerable) {
      this.lists.continue(read, response);
    } else if (isAnswerable && !token && this.cacher.isServing) {
      await this.answer(read, request, response);
    } else {
      if (isAnswerable && read.verb === "watch")
        this.unfiltered.add(response.once("close", () => this.unfiltered.delete(response)));
      await this.passthrough.forwardRead(request, response, read, isPodToken);
    }
  }

  private isFromPod({ headers }: IncomingMessage): boolean {
    const token = /^Bearer (\S+)$/i.exec(headers.authorization ?? "")?.[1];
    const impersonates = Object.keys(headers).some((name) => name.startsWith("impersonate-"));
    return token !== undefined && !impersonates && this.account.isPodToken(token);
  }

  private async answer(read: ReadRequest, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { kind, verb, namespace = "", name = "" } = read;
    const watchCache = this.cacher.watchCacheFor(kind);
    if (verb === "watch") {
      await this.watches.serve(read, watchCache, response);
    } else if (verb === "list") {
      this.lists.begin(read, watchCache, response);
    } else if (kind === "Endpoints" && !this.cacher.view.probes.has(`${namespace}/${name}`)) {
      // It may be a leader-election lock, which its reader will want to write back.
      await this.passthrough.forwardRead(request, response, read, true);
    } else {
      const object = watchCache.get(namespace, name);
      if (object) response.writeHead(200, JSON_TYPE).end(JSON.stringify(object));
      else sendStatus(response, 404, `${kind} ${JSON.stringify(name)} not found`);
    }
  }
}
