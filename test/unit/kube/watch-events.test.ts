import { PassThrough, Readable } from "node:stream";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { readEvents, UnreadableEventError } from "../../../kube/client/watch-events.js";

const CALL = { server: new URL("https://api.test"), method: "GET", path: "/api/v1/services" };

const added = (name: string): string =>
  JSON.stringify({ type: "ADDED", object: { metadata: { name, resourceVersion: "1" } } });

async function namesIn(body: Readable, maxLineLength = 1000): Promise<string[]> {
  const names = [];
  for await (const { object } of readEvents(body, CALL, maxLineLength)) names.push(object.metadata.name);
  return names;
}

function inChunks(text: string, size: number): Readable {
  const bytes = Buffer.from(text);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
  return Readable.from(chunks);
}

test.each([
  { rule: "a last line needs no newline", text: `${added("a")}\n${added("b")}` },
  { rule: "empty lines are passed over", text: `\n${added("a")}\n\n${added("b")}\n` },
  { rule: "the limit is for each line, newline excluded", text: `${added("a")}\n${added("b")}\n` },
])("$rule", async ({ text }) => {
  expect(await namesIn(inChunks(text, 1), added("a").length)).toEqual(["a", "b"]);
});

test("an endless line is refused with the limit", async () => {
  function* endless(): Generator<Buffer> {
    for (;;) yield Buffer.from("a");
  }
  const reading = namesIn(Readable.from(endless()), 100);
  await expect(reading).rejects.toThrow(UnreadableEventError);
  await expect(reading).rejects.toThrow("/api/v1/services: a line is over 100 characters long.");
});

test("an unreadable event closes the connection", async () => {
  const body = new PassThrough();
  const closed = new Promise((resolve) => body.once("close", resolve));
  body.write("{oops\n");
  await expect(namesIn(body)).rejects.toThrow("it is not JSON");
  await closed;
});

test("the connection's own error comes through as it is", async () => {
  const body = new PassThrough();
  const reset = new Error("reset");
  const reading = namesIn(body);
  body.destroy(reset);
  await expect(reading).rejects.toBe(reset);
});

test("where the chunks are cut makes no difference, even within a character", async () => {
  const names = fc.array(fc.string({ unit: "grapheme" }));
  const property = fc.asyncProperty(names, fc.integer({ min: 1, max: 9 }), async (want, size) => {
    expect(await namesIn(inChunks(want.map((name) => `${added(name)}\n`).join(""), size))).toEqual(want);
  });
  await fc.assert(property, { seed: 1 });
});
