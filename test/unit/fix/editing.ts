import type { FieldChange } from "../../../files/edit/changes.js";
import { editText } from "../../../files/edit/text.js";
import { FileReader } from "../../../files/file-reader.js";

export const annotate = (key: string, value: string | null): FieldChange => ({
  path: ["metadata", "annotations", key],
  value,
});

/** The text with each named object changed, or a line for each refusal. */
export function edited(text: string, changesOf: Record<string, FieldChange[]>): string | string[] {
  const reader = new FileReader("file", "default");
  reader.read(text);
  if (reader.problems.length > 0) throw new Error(`${JSON.stringify(reader.problems)} in\n${text}`);
  const targets = reader.found.flatMap((found) => {
    const changes = changesOf[found.object.metadata.name];
    return changes ? [{ ...found, changes }] : [];
  });
  const result = editText(text, targets);
  return (
    result.text ??
    result.refusals.map(({ target, line, cause }) => `${target.object.metadata.name}:${line}: ${cause}`)
  );
}

/** The two sides of a text whose lines start with `-`, `+` or a space, after a `|` margin. */
export function sidesOf(marked: string): [string, string] {
  const lines = marked.split("\n").flatMap((line) => /^ *\|(.*)$/.exec(line)?.[1] ?? []);
  const side = (other: string) =>
    lines.flatMap((line) => (line.startsWith(other) ? [] : `${line.slice(1)}\n`)).join("");
  return [side("+"), side("-")];
}
