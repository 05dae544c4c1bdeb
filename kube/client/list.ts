import { fieldOf } from "../../util/errors.js";
import type { KubeObject } from "../../routing/objects/objects.js";
import { pathOf, type Resource } from "../resources.js";
import type { ApiClient } from "./client.js";
import { ApiError, hasStatus, theApiAt } from "./errors.js";

/** Which objects of a resource are wanted. Default: all, in every namespace. */
export interface Selection {
  namespace?: string;
  fieldSelector?: string;
  labelSelector?: string;
}

export interface ListOptions extends Selection {
  signal?: AbortSignal;
  /** The list starts over: objects seen so far come again, unless they were deleted meanwhile. */
  onRestart?: () => void;
}

interface Page {
  kind: string;
  metadata: { resourceVersion: string; continue?: string };
  items?: KubeObject[] | null;
}

const PAGE_SIZE = "500";
// The API server's own limit for a request.
const PAGE_TIMEOUT_MS = 60_000;

/** Lists a resource page by page, and returns the resourceVersion from which to watch it. */
export async function listAll(
  client: ApiClient,
  resource: Resource,
  options: ListOptions,
  onPage: (items: KubeObject[]) => void,
): Promise<string> {
  const { namespace, fieldSelector, labelSelector, signal } = options;
  const path = pathOf(resource, namespace);
  const fetchPage = async (paging: { limit?: string; continue?: string }): Promise<Page> => {
    const query = { fieldSelector, labelSelector, ...paging };
    const page = await client.get(path, { query, signal, timeoutMs: PAGE_TIMEOUT_MS });
    if (isPage(page)) return page;
    throw new ApiError(`${theApiAt(client.server)} did not answer GET ${path} with a list.`);
  };

  let page = await fetchPage({ limit: PAGE_SIZE });
  for (;;) {
    onPage(itemsOf(page, resource));
    if (!page.metadata.continue) return page.metadata.resourceVersion;
    try {
      page = await fetchPage({ limit: PAGE_SIZE, continue: page.metadata.continue });
    } catch (error) {
      if (!hasStatus(error, 410)) throw error;
      // Paging again could expire again. One whole answer cannot, and is consistent.
      page = await fetchPage({});
      options.onRestart?.();
    }
  }
}

function isPage(body: unknown): body is Page {
  return (
    typeof fieldOf(body, "kind") === "string" &&
    typeof fieldOf(fieldOf(body, "metadata"), "resourceVersion") === "string" &&
    Array.isArray(fieldOf(body, "items") ?? [])
  );
}

/** The API leaves kind and apiVersion out of the items of built-in lists. */
function itemsOf(page: Page, { apiVersion }: Resource): KubeObject[] {
  const kind = page.kind.replace(/List$/, "");
  return (page.items ?? []).map((item) => Object.assign(item, { apiVersion, kind }));
}
