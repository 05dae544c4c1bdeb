import { Readable } from "node:stream";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { ApiError } from "../../../kube/client/errors.js";
import { readEvents } from "../../../kube/client/watch-events.js";
import { damaged, RUNS } from "./text.js";

const CALL = { server: new URL("https://api.test"), method: "GET", path: "/api/v1/services" };

const soundEvents = fc.record({
  type: fc.constantFrom("ADDED", "MODIFIED", "DELETED", "BOOKMARK"),
  object: fc.record({
    metadata: fc.record({ name: fc.string({ unit: "grapheme" }), resourceVersion: fc.nat().map(String) }),
  }),
});
const anyJson = fc.jsonValue({ maxDepth: 2 });
const oddEvents = fc.record({
  type: fc.constantFrom("ADDED", "BOOKMARK", "ERROR", "added", null),
  object: fc.oneof(anyJson, fc.record({ metadata: anyJson, code: anyJson, message: anyJson })),
});
const oddLines = damaged(
  fc.oneof(soundEvents, oddEvents, anyJson).map((value) => JSON.stringify(value)),
  ["{", "}", '"', "\n", "<html>", "null"],
);

async function read(text, chunkSize) {
  const bytes = Buffer.from(text);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunkSize) chunks.push(bytes.subarray(at, at + chunkSize));
  const events = [];
  try {
    for await (const event of readEvents(Readable.from(chunks), CALL, 10_000)) events.push(event);
    return { events };
  } catch (error) {
    return { events, error };
  }
}

const linesOf = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join("");
const chunkSizes = fc.integer({ min: 5, max: 200 });

test("a damaged line loses no event before it, and yields a usable event or a one-line error", async () => {
  const property = fc.asyncProperty(
    fc.array(soundEvents, { maxLength: 3 }),
    oddLines,
    chunkSizes,
    async (before, line, size) => {
      const { events, error } = await read(linesOf(before) + line, size);
      expect(events.slice(0, before.length)).toEqual(before);
      for (const { object } of events) expect(typeof object.metadata.resourceVersion).toBe("string");
      if (!error) return expect(events.length > before.length).toBe(line.trim() !== "");
      expect(error).toBeInstanceOf(ApiError);
      expect(error.message).toMatch(/^The Kubernetes API at https:\/\/api\.test \P{Cc}+\.$/u);
    },
  );
  await fc.assert(property, RUNS);
});

test("a stream that is cut anywhere yields the events that arrived whole, and no other", async () => {
  const property = fc.asyncProperty(
    fc.array(soundEvents, { maxLength: 4 }),
    fc.nat(400),
    chunkSizes,
    async (sent, length, size) => {
      const text = linesOf(sent).slice(0, length);
      const whole = sent.filter((_, index) => linesOf(sent.slice(0, index + 1)).length - 1 <= length);
      expect((await read(text, size)).events).toEqual(whole);
    },
  );
  await fc.assert(property, RUNS);
});
