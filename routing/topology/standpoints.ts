// Groups the nodes that get the same endpoints, so that a choice is made once for each group. Most of a large
// cluster's nodes hold no endpoint of a given Service, and differ only by their zone.
import { getOrAdd } from "../../util/collections.js";
import { ZONE_LABEL } from "../objects/keys.js";
import type { Service } from "../objects/objects.js";
import type { ClusterView } from "../objects/view.js";
import { clientNodeIn, endpointsFor, type DataPath } from "./data-path.js";
import { labelsOf, type Chooser, type HintUse, type ServiceEndpoint } from "./endpoint-choice.js";
import { topologyKeysOf } from "./topology-keys.js";

export function uncappedChooser(
  { path, use }: { path: DataPath; use?: HintUse },
  service: Service,
  endpoints: ServiceEndpoint[],
  view: ClusterView,
): Chooser {
  const standpointOf = standpointsAmong(service, endpoints, view);
  const choices = new Map<string | undefined, ServiceEndpoint[]>();
  return ({ spec }) => {
    const node = spec?.nodeName ?? "";
    return getOrAdd(choices, path === "pods" ? undefined : standpointOf(node), () =>
      endpointsFor(path, service, endpoints, { ...clientNodeIn(view, node), use }),
    );
  };
}

/** Gives equal text for the nodes from which `endpointsFor` must choose alike. */
export function standpointsAmong(
  service: Service,
  endpoints: readonly ServiceEndpoint[],
  view: ClusterView,
): (node: string) => string | undefined {
  const { nodeOf } = clientNodeIn(view, "");
  const named = new Set(
    endpoints.flatMap(({ endpoint: { nodeName, hints } }) => [
      nodeName,
      ...(hints?.forNodes ?? []).map(({ name }) => name),
    ]),
  );
  const keys = (topologyKeysOf(service)?.keys ?? []).map((key) => ({
    key,
    values: new Set(endpoints.map(({ endpoint }) => labelsOf(endpoint, nodeOf)[key])),
  }));
  return (node) => {
    if (named.has(node)) return `node ${node}`;
    const labels = nodeOf(node)?.metadata.labels ?? {};
    const zone = labels[ZONE_LABEL];
    if (keys.length === 0) return zone;
    // A value that no endpoint has is as good as none.
    return JSON.stringify([zone, ...keys.map(({ key, values }) => values.has(labels[key]) && labels[key])]);
  };
}
