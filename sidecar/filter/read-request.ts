import type { IncomingMessage } from "node:http";
import { matchesSelector, parseLabelSelector, type KubeObject } from "../../routing/index.js";
import { parseFieldSelector } from "./selectors.js";

export type ServedKind = "EndpointSlice" | "Endpoints";

/** A get, list or watch of slices or Endpoints. */
export interface ReadRequest {
  kind: ServedKind;
  apiVersion: string;
  verb: "get" | "list" | "watch";
  namespace?: string;
  name?: string;
  query: URLSearchParams;
  /** Undefined for a request that the filter cannot answer itself. */
  matches?: (object: KubeObject) => boolean;
}

const MAX_WATCH_S = 3_600;
const PATH =
  /^\/(api\/v1|apis\/discovery\.k8s\.io\/v1)(\/watch)?(?:\/namespaces\/([a-z0-9-]+))?\/(endpoints|endpointslices)(?:\/([a-z0-9.-]+))?\/?$/;

/** As the API server reads a boolean in a query. */
export function isTrue(value: string | null): boolean {
  return value !== null && value !== "0" && value.toLowerCase() !== "false";
}

/** How long a watch is to last. The API server's own default is 30 to 60 minutes. */
export function secondsOf({ query }: ReadRequest): number {
  return Math.min(Number(query.get("timeoutSeconds")) || MAX_WATCH_S, MAX_WATCH_S);
}

export function parseReadRequest({
  method,
  url = "",
  headers,
}: Pick<IncomingMessage, "method" | "url" | "headers">): ReadRequest | undefined {
  const [path = "", ...search] = url.split("?");
  const [, root, legacyWatch, namespace, plural = "", name] = PATH.exec(path) ?? [];
  if (method !== "GET" || root === undefined || (root === "api/v1") !== (plural === "endpoints"))
    return undefined;
  const query = new URLSearchParams(search.join("?"));
  const isWatch = legacyWatch !== undefined || (name === undefined && isTrue(query.get("watch")));
  return {
    kind: plural === "endpoints" ? "Endpoints" : "EndpointSlice",
    apiVersion: root.replace(/^apis?\//, ""),
    verb: isWatch ? "watch" : name === undefined ? "list" : "get",
    namespace,
    name,
    query,
    matches: acceptsJson(headers.accept) ? matcherOf(query, namespace, name) : undefined,
  };
}

/** Clients that prefer protobuf or a table list plain JSON as well. Metadata holds no endpoints to hide. */
export function acceptsJson(accept = "*/*"): boolean {
  if (/^[^,]*;\s*as=PartialObjectMetadata/.test(accept)) return false;
  return accept
    .split(",")
    .some(
      (type) => /^\s*(application\/json|application\/\*|\*\/\*)\s*(;|$)/.test(type) && !/;\s*as=/.test(type),
    );
}

function matcherOf(
  query: URLSearchParams,
  namespace: string | undefined,
  name: string | undefined,
): ReadRequest["matches"] {
  const labels = parseLabelSelector(query.get("labelSelector") ?? "");
  const hasFields = parseFieldSelector(query.get("fieldSelector") ?? "");
  const hasNumbers = ["limit", "timeoutSeconds", "resourceVersion"].every((key) =>
    /^\d*$/.test(query.get(key) ?? ""),
  );
  if (!labels || !hasFields || !hasNumbers) return undefined;
  return (object) =>
    (namespace ?? object.metadata.namespace) === object.metadata.namespace &&
    (name ?? object.metadata.name) === object.metadata.name &&
    hasFields(object) &&
    matchesSelector(labels, object.metadata.labels);
}
