// What an edit means for a file, where the values become the user's own.
import type { FieldChange } from "../../files/edit/changes.js";
import {
  annotationOf,
  formatMark,
  keysFieldWorks,
  MANAGED,
  ownEditsOf,
  parseTopologyKeys,
  TOPOLOGY_KEYS,
  topologyKeysOf,
  type Edit,
  type IngressOrService,
  type Service,
} from "../../routing/index.js";
import type { Fix } from "./batches.js";

/** How to be rid of `spec.topologyKeys`, or why it stays. */
export interface Conversion {
  changes: FieldChange[];
  error?: string;
}

const annotation = (key: string, value: string | null): FieldChange => ({
  path: ["metadata", "annotations", key],
  value,
});

/** Additions come first, so that a mapping that is to stay is never left empty on the way. */
export function changesFor({ object, edit, inheritedKeys }: Fix, minor: number): FieldChange[] {
  const changes = [
    ...(object.kind === "Service" ? conversionOf(object, minor).changes : []),
    // With a value of its own, the Service would stop taking its Namespace's keys.
    ...(inheritedKeys && edit?.spec.trafficDistribution ? [annotation(TOPOLOGY_KEYS, inheritedKeys)] : []),
    ...(edit ? changesOfEdit(object, edit) : []),
  ];
  return changes.toSorted((a, b) => Number(a.value === null) - Number(b.value === null));
}

function changesOfEdit(object: IngressOrService, edit: Edit): FieldChange[] {
  // A file gets no mark. An exported object may have one, which must then list only the edits that this one leaves.
  const own = ownEditsOf(object);
  const mark = formatMark({
    annotations: Object.fromEntries(
      Object.entries(own.annotations).filter(([key]) => !(key in edit.annotations)),
    ),
    suspended: own.suspended,
    trafficDistribution: "trafficDistribution" in edit.spec ? undefined : own.trafficDistribution,
  });
  const switches = Object.entries(edit.annotations).filter(([key]) => key !== MANAGED);
  return [
    ...switches.map(([key, value]) => annotation(key, value)),
    ...(mark === annotationOf(object, MANAGED) ? [] : [annotation(MANAGED, mark ?? null)]),
    ...Object.entries(edit.spec).map(([field, value]) => ({ path: ["spec", field], value })),
  ];
}

export function conversionOf(service: Service, minor: number): Conversion {
  const field = service.spec?.topologyKeys;
  if (!field || keysFieldWorks(minor)) return { changes: [] };
  const removal = { path: ["spec", "topologyKeys"], value: null };
  if (field.length === 0) return { changes: [removal] };

  const chain = field.join(",");
  // Joined, such an item would pass for two keys or for a clean one.
  const odd = field.find((key) => /[\s,]/.test(key));
  const fault =
    odd === undefined ? parseTopologyKeys(chain).error : `${JSON.stringify(odd)} is not a valid label key`;
  if (fault) return { changes: [], error: fault };
  const annotated = annotationOf(service, TOPOLOGY_KEYS);
  if (annotated !== undefined && parseTopologyKeys(annotated).keys?.join(",") !== chain)
    return { changes: [], error: `it differs from ${TOPOLOGY_KEYS}, which counts; remove one of them` };
  const error = topologyKeysOf(service)?.error;
  if (error) return { changes: [], error };
  return { changes: annotated === undefined ? [annotation(TOPOLOGY_KEYS, chain), removal] : [removal] };
}
