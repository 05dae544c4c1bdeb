// The splices that take a key out of a mapping. Its comments stay.
import { after } from "../source.js";
import { UP_TO_COMMA, type Place } from "./add.js";
import { descendantsOf } from "./layout.js";
import {
  before,
  breakBefore,
  breakNear,
  endsLine,
  lineEnd,
  paddingTo,
  spliced,
  startsLine,
  type Span,
  type Splice,
} from "./lines.js";

export function remove(place: Place): Splice[] {
  const { text, mapping, entry } = place;
  if (!mapping.isFlow) return [erase(place, entry)];
  const end = after(UP_TO_COMMA, text, entry.end);
  const previous = mapping.entries[mapping.entries.indexOf(entry) - 1];
  if (end > entry.end || !previous) return [erase(place, { start: entry.start, end })];
  // JSON allows no comma after the last entry.
  const comma = after(UP_TO_COMMA, text, previous.end);
  return [{ start: comma - 1, end: comma, text: "" }, erase(place, entry)];
}

function erase(place: Place, { start, end }: Span): Splice {
  const { text } = place;
  const padding = paddingTo(text, start);
  const lineBreak = breakNear(text, start);
  if (startsLine(text, start) && endsLine(text, end)) {
    const lines = { start: start - padding.length, end: lineEnd(text, end) };
    const kept = commentsIn(place, lines, padding).map((comment) => lineBreak + comment);
    // The break before goes, not the one after, which a last line may lack.
    return { start: lines.start - breakBefore(text, start).length, end: lines.end, text: kept.join("") };
  }
  const kept = commentsIn(place, { start, end }, " ").map((comment) => comment + lineBreak + padding);
  const isFirst = startsLine(text, start) || place.mapping.entries[0] === place.entry;
  if (isFirst && !endsLine(text, end))
    return { start, end: after(/[ \t]*/y, text, end), text: kept.join("") };
  return { start: before(/[ \t]/, text, start), end, text: kept.join("") };
}

/** A comment that has its line to itself keeps its indentation. The others get `padding`. */
function commentsIn({ text, entry }: Place, { start, end }: Span, padding: string): string[] {
  const scalars = [entry.key, ...descendantsOf(entry.value)].filter(({ kind }) => kind === "scalar");
  const masks = scalars.map((scalar) => ({
    start: scalar.start - start,
    end: scalar.end - start,
    text: "x",
  }));
  return spliced(text.slice(start, end), masks)
    .split(/[\r\n]/)
    .filter((line) => line.includes("#"))
    .map((line) => (/^\s*#/.test(line) ? line : padding + line.slice(line.indexOf("#"))));
}
