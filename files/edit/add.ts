// The splices that add a key to a mapping, or give a key a new value.
import { after } from "../source.js";
import type { YamlEntry, YamlNode } from "./layout.js";
import {
  before,
  breakNear,
  endsLine,
  insertion,
  lineEnd,
  paddingTo,
  startsLine,
  type Splice,
} from "./lines.js";
import { inBlock, inBraces, inFlow, type Addition, type Style } from "./style.js";

/** One entry of a mapping, in its text. */
export interface Place {
  text: string;
  mapping: YamlNode;
  entry: YamlEntry;
  style: Style;
}

export const UP_TO_COMMA = /(?:\s|#[^\r\n]*(?![^\r\n]))*,/y;

/** Adds after the mapping's last entry: kubectl lets a merge key override the keys before it. */
export function append(place: Place, addition: Addition): Splice[] {
  return place.mapping.isFlow ? appendInFlow(place, addition) : appendInBlock(place, addition);
}

function appendInBlock(place: Place, addition: Addition): Splice[] {
  const { text, entry, style } = place;
  const newLine = newLineAt(place);
  const added = inBlock(addition, style, newLine);
  // A line break after a block scalar that ends the file would become part of it.
  if (entry.end === text.length && lastPartOf(entry.value).isBlockScalar) {
    return [insertion(entry.start, added + newLine)];
  }
  // Comments that are indented deeper belong to the entry.
  const deeper = new RegExp(
    `(?:[\\r\\n]+ {${paddingTo(text, entry.start).length + 1},}[#-][^\\r\\n]*)*`,
    "y",
  );
  return [insertion(after(deeper, text, lineEnd(text, entry.end)), newLine + added)];
}

function appendInFlow(place: Place, addition: Addition): Splice[] {
  const { text, entry, style } = place;
  // `{a:, b}` would make the colon part of the key.
  const comma = entry.end === entry.afterColon ? " ," : ",";
  if (!startsLine(text, entry.start))
    return [insertion(entry.end, comma + style.gap + inFlow(addition, style))];
  const newLine = newLineAt(place);
  const added = newLine + inFlow(addition, style, newLine);
  const afterComma = after(UP_TO_COMMA, text, entry.end);
  const at = endsLine(text, afterComma) ? lineEnd(text, afterComma) : afterComma;
  return afterComma > entry.end
    ? [insertion(at, `${added},`)]
    : [insertion(entry.end, comma), insertion(at, added)];
}

/** Adds the first key to an entry whose value is null or `{}`. */
export function fill(place: Place, addition: Addition): Splice[] {
  const { text, mapping, entry, style } = place;
  const { value } = entry;
  const hasComment = text.slice(value.start, value.end).includes("#");
  if (hasComment) return [insertion(value.start + 1, inFlow(addition, style))];
  if (mapping.isFlow) {
    return [
      overwrite(place, inBraces(addition, style, startsLine(text, entry.start) ? newLineAt(place) : "")),
    ];
  }
  const newLine = newLineAt(place) + style.indent;
  return [
    { start: before(/\s/, text, value.start), end: value.end, text: "" },
    insertion(lineEnd(text, value.end), newLine + inBlock(addition, style, newLine)),
  ];
}

/** Turns `key: *alias` into a mapping that merges the alias, so that its other users stay as they are. */
export function extendAlias(place: Place, addition: Addition): Splice[] {
  const { text, mapping, entry, style } = place;
  const { start, end } = entry.value;
  if (mapping.isFlow) return [insertion(start, "{<<: "), insertion(end, `, ${inFlow(addition, style)}}`)];
  const newLine = newLineAt(place) + style.indent;
  return [
    { start: before(/\s/, text, start), end: start, text: `${newLine}<<: ` },
    insertion(lineEnd(text, end), newLine + inBlock(addition, style, newLine)),
  ];
}

export function overwrite({ entry: { key, afterColon, value } }: Place, written: string): Splice {
  const colon = afterColon === key.end ? ":" : "";
  const { start, end } = value;
  return { start, end, text: start === end ? `${colon} ${written}` : written };
}

function newLineAt({ text, entry }: Place): string {
  return breakNear(text, entry.end) + paddingTo(text, entry.start);
}

function lastPartOf(written: YamlNode): YamlNode {
  const last = written.entries.at(-1)?.value ?? written.items.at(-1);
  return last ? lastPartOf(last) : written;
}
