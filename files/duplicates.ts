import { isDeepStrictEqual } from "node:util";
import { identityOf } from "../routing/index.js";
import { groupBy, sortedBy } from "../util/collections.js";
import type { FoundObject } from "./file-reader.js";
import { compareLocations, type Problem } from "./problems.js";

type Copies = [FoundObject, ...FoundObject[]];

/**
 * Gathers the copies of each object, sorted by identity. An object whose copies differ is left out altogether:
 * choosing one would make the result depend on the order of the files.
 */
export function deduplicate(found: FoundObject[]): {
  unique: Map<string, Copies>;
  conflicts: Problem[];
} {
  const copiesOf = groupBy(found.toSorted(compareLocations), ({ object }) => identityOf(object));
  const unique = new Map<string, Copies>();
  const conflicts: Problem[] = [];
  for (const [identity, [first, ...others]] of sortedBy(copiesOf, ([key]) => key)) {
    if (!first) continue;
    const differing = others.filter(({ object }) => !isDeepStrictEqual(object, first.object));
    if (differing.length === 0) unique.set(identity, [first, ...others]);
    for (const { file, line } of differing) {
      const message = `${identity} is also at ${first.file}:${first.line} with different content, so neither is used.`;
      conflicts.push({ file, line, message });
    }
  }
  return { unique, conflicts };
}
