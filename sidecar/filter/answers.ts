import type { IncomingMessage, ServerResponse } from "node:http";
import type { Cacher } from "./cacher.js";
import type { Ledger } from "./ledger.js";
import { Lists } from "./lists.js";
import { parseReadRequest } from "./read-request.js";
import { JSON_TYPE, sendStatus } from "./status.js";
import { Watches } from "./watches.js";

/** Answers the pod's reads from the watch caches. */
export class Answers {
  readonly watches: Watches;
  private readonly lists = new Lists();

  constructor(
    private readonly cacher: Cacher,
    ledger: Ledger,
  ) {
    this.watches = new Watches(ledger);
    cacher.onPublish(() => {
      if (!cacher.isServing) this.watches.endAll();
    });
  }

  /** Resolves to false, with the response untouched, for a read that is the API server's to answer. */
  async answer(request: IncomingMessage, response: ServerResponse): Promise<boolean> {
    const read = parseReadRequest(request);
    if (!read || !this.cacher.isServing) return false;
    const { kind, verb, namespace = "", name = "", query } = read;
    const watchCache = this.cacher.watchCacheFor(kind);
    if (query.get("continue")) {
      this.lists.continue(read, response);
    } else if (verb === "watch") {
      await this.watches.serve(read, watchCache, response);
    } else if (verb === "list") {
      this.lists.begin(read, watchCache, response);
    } else if (kind === "Endpoints" && !this.cacher.view.narrowed.has(`${namespace}/${name}`)) {
      // It may be a leader-election lock, which its reader will want to write back.
      return false;
    } else {
      const object = watchCache.get(namespace, name);
      if (object) response.writeHead(200, JSON_TYPE).end(JSON.stringify(object));
      else sendStatus(response, 404, `${kind} ${JSON.stringify(name)} not found`);
    }
    return true;
  }
}
