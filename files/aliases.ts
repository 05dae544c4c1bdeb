import type { Event } from "js-yaml";
import { yaml } from "./yaml.js";

const { EVENT_ID } = yaml;

/** How many values a document's aliases stand for, without expanding them. Infinite if one holds itself. */
export function countAliasedValues(text: string, events: readonly Event[]): number {
  if (!text.includes("*")) return 0;
  const sizes = new Map<string, number>();
  const open: { anchor: string; before: number }[] = [];
  let total = 0;
  let aliased = 0;
  for (const event of events) {
    if (event.type === EVENT_ID.DOCUMENT) continue;
    if (event.type === EVENT_ID.POP) {
      const closed = open.pop();
      if (closed?.anchor) sizes.set(closed.anchor, total - closed.before);
      continue;
    }
    const anchor = event.anchorStart === -1 ? "" : text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      const size = sizes.get(anchor) ?? 0;
      aliased += size;
      total += size;
      if (aliased === Infinity) break;
      continue;
    }
    const isScalar = event.type === EVENT_ID.SCALAR;
    if (anchor) sizes.set(anchor, isScalar ? 1 : Infinity);
    if (!isScalar) open.push({ anchor, before: total });
    total++;
  }
  return aliased;
}
