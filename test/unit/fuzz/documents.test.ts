import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { parseDocument, parseTogether } from "../../../files/parse.js";
import { splitDocuments } from "../../../files/split.js";
import { RUNS, textOf } from "./text.js";

const LINES = [
  "---\n",
  "---\n",
  "--- # c\n",
  "...\n",
  "a: 1\n",
  "b: yes\n",
  "c: |+\n  x\n\n",
  "- d\n",
  "  - e\n",
  "# c\n",
];
const ODD_LINES = [
  "f: &x 1\n",
  "g: *x\n",
  'h: "\n',
  "i: [\n",
  "%YAML 1.1\n",
  "--- |\n",
  '{"j":1}\n',
  "<<: {k: 1}\n",
];

test("documents that are parsed together have the values that they have alone", () => {
  let shared = 0;
  const property = fc.property(textOf([...LINES, ...LINES, ...ODD_LINES]), (text) => {
    const together = parseTogether([...splitDocuments(text)]);
    if (together.size > 1) shared++;
    for (const [source, { value }] of together)
      expect(value).toEqual(parseDocument(source, { aliasedValues: 0 }).value);
  });
  fc.assert(property, { ...RUNS, examples: [["\t--- |\n"]] });
  expect(shared).toBeGreaterThan(5);
});
