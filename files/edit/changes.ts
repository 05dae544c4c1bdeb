// Changes to plain values. Edited text must parse to what these give.
import { isRecord } from "../../util/json.js";
import type { Path } from "../positions.js";

/** Sets a string in an object, or with `null` removes a key. */
export interface FieldChange {
  path: readonly string[];
  value: string | null;
}

/** Undefined for what is absent or null. */
export function valueAt(root: unknown, path: Path): unknown {
  let value = root;
  for (const step of path) {
    const isThere = typeof value === "object" && value !== null && Object.hasOwn(value, step);
    value = isThere ? (value as Record<string | number, unknown>)[step] : undefined;
  }
  return value ?? undefined;
}

export function isInEffect(object: unknown, { path, value }: FieldChange): boolean {
  return valueAt(object, path) === (value ?? undefined);
}

/** A mapping goes with its last key, since a bare `annotations:` would be left. */
export function pruned(object: unknown, change: FieldChange): FieldChange {
  const path = change.path.slice(0, -1);
  const parent = valueAt(object, path);
  const isEmptied = change.value === null && isRecord(parent) && Object.keys(parent).length === 1;
  return isEmptied && path.length > 0 ? pruned(object, { path, value: null }) : change;
}

/** A copy with the changes made to the object at `at`. What an alias shares with that object keeps its value. */
export function withChanges(root: unknown, at: Path, changes: readonly FieldChange[]): unknown {
  let object = valueAt(root, at);
  for (const change of changes) {
    if (isInEffect(object, change)) continue;
    const { path, value } = pruned(object, change);
    object = withValue(object, path, value);
  }
  return withValue(root, at, object);
}

function withValue(root: unknown, [step, ...rest]: Path, value: unknown): unknown {
  if (step === undefined) return value;
  const child = withValue(valueAt(root, [step]), rest, value);
  if (Array.isArray(root)) return root.with(Number(step), child);
  const entries = Object.entries({ ...(isRecord(root) && root), [step]: child });
  return Object.fromEntries(child === null ? entries.filter(([key]) => key !== step) : entries);
}
