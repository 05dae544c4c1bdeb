// Finds where one change belongs in a document, and how to make it there.
import type { Path } from "../positions.js";
import { formatPath } from "../mismatches.js";
import { append, extendAlias, fill, overwrite, type Place } from "./add.js";
import { pruned, valueAt, type FieldChange } from "./changes.js";
import { descendantsOf, type Layout, type YamlNode } from "./layout.js";
import type { Splice } from "./lines.js";
import { remove } from "./remove.js";
import { styleOf } from "./style.js";

export interface Step {
  splices: Splice[];
  /** An anchor around the change, whose aliases change too. */
  changedAnchor?: string;
  /** An anchor that goes, and must by then have no alias. */
  removedAnchor?: string;
}

/** The change cannot be written for this object alone. The message completes "cannot be edited: ". */
export class NotEditable extends Error {}

/** `at` leads to the object, whose value is `object`. Throws `NotEditable`. */
export function stepFor(layout: Layout, at: Path, object: unknown, wanted: FieldChange): Step {
  const { text, aliased } = layout;
  const change = pruned(object, wanted);
  const mappings = mappingsAlong(objectAt(layout.root, at), change.path);
  const mapping = mappings.at(-1) as YamlNode;
  const depth = mappings.length - 1;
  const own = mapping.entries.findLast(({ name }) => name === change.path[depth]);
  const entry = own ?? mapping.entries.at(-1);
  if (!entry) throw new NotEditable("it is empty");
  const place = { text, mapping, entry, style: styleOf(text, mappings) };
  const reached = own ? depth + 1 : depth;
  checkNotInherited(object, change, reached, own?.value);

  const sharedIn = (parts: YamlNode[]): string | undefined =>
    parts.find(({ kind, anchor }) => kind !== "alias" && anchor && aliased.has(anchor))?.anchor;
  const inner = own ? sharedIn(descendantsOf(own.value)) : undefined;
  if (change.value === null) {
    return { splices: remove(place), changedAnchor: sharedIn(mappings), removedAnchor: inner };
  }
  const addition = { keys: change.path.slice(reached), value: change.value };
  return {
    splices: own ? setWithin(place, addition) : append(place, addition),
    changedAnchor: sharedIn(mappings) ?? inner,
  };
}

function setWithin(place: Place, addition: { keys: string[]; value: string }): Splice[] {
  if (addition.keys.length === 0) return [overwrite(place, place.style.value(addition.value))];
  return place.entry.value.kind === "alias" ? extendAlias(place, addition) : fill(place, addition);
}

function objectAt(root: YamlNode, at: Path): YamlNode {
  let written: YamlNode | undefined = root;
  for (const step of at) {
    written =
      typeof step === "number"
        ? written?.items[step]
        : written?.entries.findLast(({ name }) => name === step)?.value;
  }
  if (written?.kind !== "mapping")
    throw new NotEditable("the whole object comes from an alias; write it out");
  return written;
}

/** The object, and each mapping with entries that is written out on the way to the last key. */
function mappingsAlong(object: YamlNode, path: readonly string[]): YamlNode[] {
  const mappings = [object];
  for (const key of path.slice(0, -1)) {
    const next = mappings.at(-1)?.entries.findLast(({ name }) => name === key)?.value;
    if (!next?.entries.length) break;
    mappings.push(next);
  }
  return mappings;
}

/** A merge key can only add or replace whole keys: it neither removes one nor reaches into one. */
function checkNotInherited(
  object: unknown,
  { path, value }: FieldChange,
  reached: number,
  last?: YamlNode,
): void {
  const next = path.slice(0, reached + 1);
  if (reached === path.length || valueAt(object, next) === undefined) return;
  if (value !== null && next.length === path.length) return;
  const origin = last?.kind === "alias" ? `the alias *${last.anchor ?? ""}` : "a merge key";
  throw new NotEditable(`${formatPath(next)} comes from ${origin}; write it out in this object`);
}
