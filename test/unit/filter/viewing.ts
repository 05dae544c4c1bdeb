import { ObjectCache } from "../../../kube/cache.js";
import type { KnownObject } from "../../../routing/objects/kinds.js";
import type { EndpointSlice, KubeObject, Pod, StringMap } from "../../../routing/objects/objects.js";
import { clientNodeIn } from "../../../routing/topology/data-path.js";
import type { ObjectChange } from "../../../sidecar/filter/changes.js";
import { FilteredView, type ViewInputs } from "../../../sidecar/filter/view.js";
import {
  endpoint,
  HOSTNAME,
  node,
  service,
  ZONE,
  type EndpointOptions,
  type ServiceOptions,
} from "../support/objects.js";

export const KEYS = "nearhop.dev/topology-keys";
export const POLICY = "nearhop.dev/policy";
export const NODES = [node("n1", "a"), node("n2", "a"), node("n3", "b")];

export const keyed = (
  keys = `${HOSTNAME},${ZONE},*`,
  annotations: StringMap = {},
  options: ServiceOptions = {},
) => service({ annotations: { [KEYS]: keys, ...annotations }, ...options });

/** "2.1" is pod 1 on node n2. */
export const pod = (id: string, options?: EndpointOptions) => endpoint(`10.0.${id}`, `n${id[0]}`, options);

export function podsIn(object: KubeObject | undefined): string[] {
  return ((object as EndpointSlice).endpoints ?? []).map(({ addresses }) => addresses.join().slice(5));
}

/** The view from n1 over a cache that a test changes. */
export function viewOf(objects: KnownObject[], controller?: Pod) {
  const cache = new ObjectCache([...NODES, ...objects, ...(controller ? [controller] : [])]);
  const view = new FilteredView();
  cache.onChange((before, after) => view.noteChange(before, after));
  const refresh = (inputs: Partial<ViewInputs> = {}): ObjectChange[] =>
    view.refresh({
      context: { view: cache, discovery: cache.discovery, defaultPolicy: "auto", pod: controller },
      clientNode: clientNodeIn(cache, "n1"),
      narrows: true,
      isDown: () => false,
      onError: (error) => {
        throw error;
      },
      ...inputs,
    });
  return { cache, view, refresh };
}
