import type { Event } from "js-yaml";
import { yaml } from "./yaml.js";

const { EVENT_ID, getScalarValue } = yaml;

/** Keys and indexes from a document's root to one of its values. */
export type Path = readonly (string | number)[];

/** Where a value is written. */
export interface Position {
  /** Of its key if it has one, else of the value itself. */
  offset: number;
  /** The parser's event for the value, with its range and style. */
  event: Event;
  children?: Map<string | number, Position>;
}

/** The positions of every value in the first document of `events`, which were parsed from `text`. */
export function positionsOf(text: string, events: readonly Event[]): Position | undefined {
  let next = 1;
  const read = (parentOffset: number): Position | undefined => {
    const event = events[next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    if (event.type === EVENT_ID.ALIAS) return { event, offset: event.anchorStart };
    // An empty value is written nowhere.
    if (event.type === EVENT_ID.SCALAR) return { event, offset: Math.max(event.valueStart, parentOffset) };
    const children = new Map<string | number, Position>();
    for (let child = read(event.start); child; child = read(event.start)) {
      if (event.type === EVENT_ID.SEQUENCE) {
        children.set(children.size, child);
        continue;
      }
      const value = read(child.offset);
      if (value && child.event.type === EVENT_ID.SCALAR) {
        children.set(getScalarValue(text, child.event), { ...value, offset: child.offset });
      }
    }
    return { event, offset: event.start, children };
  };
  return read(0);
}

/** Follows a path as far as it is written out: up to a missing key, an alias, or a key that a merge brings. */
export function findPosition(root: Position, path: Path): Position {
  let position = root;
  for (const step of path) {
    const child = position.children?.get(step);
    if (!child) break;
    position = child;
  }
  return position;
}
