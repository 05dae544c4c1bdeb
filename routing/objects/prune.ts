import type * as v from "valibot";
import { isRecord } from "../../util/json.js";

type Pruner = (value: unknown) => unknown;

/** What valibot's schemas of mappings, lists and optional values show of their parts. */
interface NestedSchema extends v.GenericSchema {
  pipe?: NestedSchema[];
  wrapped?: NestedSchema;
  item?: NestedSchema;
  entries?: Record<string, NestedSchema>;
}

/**
 * Returns a function that gives a value without its null fields and those that the schema does not list.
 * It checks nothing: what does not fit the schema is kept as it is. A part with nothing to drop is not copied.
 * Parsing would drop the same fields, but it copies everything, and a copy takes more memory than parsed JSON.
 */
export function prunerFor(schema: NestedSchema): Pruner {
  const { wrapped, item, entries } = schema.pipe?.at(-1) ?? schema;
  if (wrapped) return prunerFor(wrapped);
  if (item) return listPruner(prunerFor(item));
  if (entries)
    return mappingPruner(Object.entries(entries).map(([key, field]) => ({ key, prune: prunerFor(field) })));
  return (value) => value;
}

function listPruner(prune: Pruner): Pruner {
  return (value) => {
    if (!Array.isArray(value)) return value;
    const copy = value.map(prune);
    return copy.every((item, index) => item === value[index]) ? (value as unknown[]) : copy;
  };
}

function mappingPruner(fields: { key: string; prune: Pruner }[]): Pruner {
  return (value) => {
    if (!isRecord(value)) return value;
    const copy: Record<string, unknown> = {};
    let unchanged = 0;
    for (const { key, prune } of fields) {
      const field = value[key];
      if (field === undefined || field === null) continue;
      const pruned = prune(field);
      copy[key] = pruned;
      if (pruned === field) unchanged++;
    }
    return unchanged === Object.keys(value).length ? value : copy;
  };
}
