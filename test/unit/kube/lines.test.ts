import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { LineTooLongError, readLines } from "../../../kube/client/lines.js";

async function linesOf(chunks: Iterable<Buffer>, maxLineBytes: number): Promise<string[]> {
  const lines = [];
  for await (const line of readLines(chunks, maxLineBytes)) lines.push(line);
  return lines;
}

test.each([
  { rule: "a last line needs no newline", text: "a\nb", want: ["a", "b"] },
  { rule: "empty lines are kept", text: "\na\n", want: ["", "a"] },
  { rule: "the bound is for each line, newline excluded", text: "abc\nabc\n", want: ["abc", "abc"] },
])("$rule", async ({ text, want }) => {
  expect(await linesOf([Buffer.from(text)], 3)).toEqual(want);
});

test("an endless line is refused", async () => {
  function* endless(): Generator<Buffer> {
    for (;;) yield Buffer.from("a");
  }
  await expect(linesOf(endless(), 100)).rejects.toThrow(LineTooLongError);
});

test("where the chunks are cut makes no difference", async () => {
  const lines = fc.array(fc.string({ unit: "grapheme" }));
  const property = fc.asyncProperty(lines, fc.integer({ min: 1, max: 9 }), async (want, size) => {
    const bytes = Buffer.from(want.map((line) => `${line}\n`).join(""));
    const chunks = [];
    for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
    expect(await linesOf(chunks, 1000)).toEqual(want);
  });
  await fc.assert(property, { seed: 1 });
});
