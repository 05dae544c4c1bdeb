import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { ranked } from "../../../sidecar/xds/assignment.js";
import { EndpointStream } from "../../../sidecar/xds/endpoint-stream.js";
import { MAX_MESSAGE_BYTES, MessageStream } from "../../../sidecar/xds/messages.js";
import { fieldsOf, messageOf } from "../../../sidecar/xds/wire.js";
import {
  assignment,
  ASSIGNMENT,
  encode,
  framed,
  lbEndpoint,
  prioritiesIn,
  valuesAt,
} from "../../support/xds.js";

const SEEDED = { seed: 27, numRuns: 300 };
const bytes = (maxLength = 40) => fc.uint8Array({ maxLength }).map((each) => Buffer.from(each));
const log = { warn: () => undefined, error: () => undefined };

/** Of every wire type, with a number that Envoy does not use today. A varint may be longer than it need be. */
const unknownField = fc
  .tuple(fc.integer({ min: 100, max: 2 ** 29 - 1 }), fc.nat(5), fc.bigInt(0n, 2n ** 64n - 1n), bytes())
  .map(([number, kind, big, content]) => {
    const writer = new BinaryWriter();
    [
      () => writer.tag(number, WireType.Varint).uint64(big),
      () => writer.tag(number, WireType.Varint).raw(Uint8Array.of(0x81, 0x80, 0)),
      () => writer.tag(number, WireType.Bit64).fixed64(big),
      () => writer.tag(number, WireType.Bit32).fixed32(number),
      () => writer.tag(number, WireType.LengthDelimited).bytes(content),
      () =>
        writer
          .tag(number, WireType.StartGroup)
          .raw(encode([[1, content]]))
          .tag(number, WireType.EndGroup),
    ][kind]();
    return Buffer.from(writer.finish());
  });
const unknownFields = fc.array(unknownField, { maxLength: 4 }).map((all) => Buffer.concat(all));

/** What comes out when `input` goes in, cut at these places. */
function through(stream: MessageStream, input: Buffer, cuts: number[] = []): Promise<Buffer> {
  const ends = [...cuts.map((cut) => cut % (input.length + 1)).sort((a, b) => a - b), input.length];
  return buffer(
    Readable.from(ends.map((end, index) => input.subarray(ends[index - 1] ?? 0, end))).pipe(stream),
  );
}

test("a message is split into the fields that it was made of", () => {
  fc.assert(
    fc.property(fc.array(unknownField), (fields) => {
      expect(fieldsOf(Buffer.concat(fields)).map((field) => field.bytes)).toEqual(fields);
    }),
    SEEDED,
  );
});

test("any bytes are refused, or come back as they were", () => {
  const outcomes = new Set();
  fc.assert(
    fc.property(unknownFields, bytes(6), fc.nat(12), (fields, noise, cut) => {
      const message = Buffer.concat([fields.subarray(0, Math.max(0, fields.length - cut)), noise]);
      let again = message;
      try {
        again = messageOf(fieldsOf(message));
        outcomes.add("read");
      } catch {
        outcomes.add("refused");
      }
      expect(again).toEqual(message);
    }),
    SEEDED,
  );
  expect(outcomes.size).toBe(2);
});

test("a ranking orders the endpoints, drops none unless it is strict, and keeps every unknown field", () => {
  const pod = fc.record({ rank: fc.nat(4), isSent: fc.boolean(), unknown: unknownFields });
  fc.assert(
    fc.property(fc.array(pod), fc.boolean(), unknownFields, unknownFields, (list, isStrict, outer, inner) => {
      const pods = list.map((each, index) => ({ ...each, address: `10.0.0.${index}` }));
      const at = (rank: number, among = pods) =>
        among.filter((each) => each.rank === rank).map((each) => each.address);
      const sent = pods.filter(({ isSent }) => isSent);
      const endpoints = sent.map(({ address, unknown }) =>
        Buffer.concat([encode(lbEndpoint(address)), unknown]),
      );
      const locality = Buffer.concat([encode(endpoints.map((each) => [2, each])), inner]);
      const resource = encode([
        [1, ASSIGNMENT],
        [2, Buffer.concat([encode([[2, locality]]), outer])],
      ]);

      // Rank 4 stands for an address that the ranking does not know.
      const result = ranked(resource, {
        portName: "",
        ranks: [0, 1, 2, 3].map((rank) => at(rank)),
        isStrict,
      });

      const wanted = [0, 1, 2, 3, ...(isStrict ? [] : [4])]
        .map((rank) => at(rank, sent))
        .filter((each) => each.length);
      expect(prioritiesIn(result).filter((each) => each.length)).toEqual(wanted);
      expect(endpoints).toEqual(expect.arrayContaining(valuesAt(result, 2, 2, 2)));
      expect(valuesAt(result, 2)[0].includes(outer)).toBe(true);
      expect(valuesAt(result, 2, 2).every((each) => each.includes(inner))).toBe(true);
      if (wanted.length === 1 && wanted[0].length === sent.length) expect(result).toBe(resource);
    }),
    SEEDED,
  );
});

test.each([
  [
    "its own priority",
    [
      [
        2,
        [
          [2, lbEndpoint("a")],
          [2, lbEndpoint("b")],
          [5, 1],
        ],
      ],
    ],
  ],
  [
    "several localities",
    [
      [
        2,
        [
          [2, lbEndpoint("a")],
          [2, lbEndpoint("b")],
        ],
      ],
      [2, [[2, lbEndpoint("c")]]],
    ],
  ],
])("an assignment with %s is left as it is", (_, fields) => {
  const resource = encode([
    [1, ASSIGNMENT],
    [2, fields],
  ]);
  expect(ranked(resource, { portName: "", ranks: [["b"]], isStrict: true })).toBe(resource);
});

test("messages are found wherever the bytes are cut, and a compressed one is not read", async () => {
  const messages = fc.array(fc.record({ content: bytes(), isCompressed: fc.boolean() }));
  await fc.assert(
    fc.asyncProperty(messages, fc.array(fc.nat()), async (all, cuts) => {
      const stream = new MessageStream({ edit: (message) => Buffer.concat([message, message]) });
      const input = Buffer.concat(all.map(({ content, isCompressed }) => framed(content, isCompressed)));
      const wanted = all.map(({ content, isCompressed }) =>
        isCompressed ? framed(content, true) : framed(Buffer.concat([content, content])),
      );
      expect(await through(stream, input, cuts)).toEqual(Buffer.concat(wanted));
    }),
    SEEDED,
  );
});

test("a message is read up to the limit, and past it goes on before its end has come", async () => {
  const edit = () => Buffer.of(1);
  expect(await through(new MessageStream({ edit }), framed(Buffer.alloc(MAX_MESSAGE_BYTES)))).toEqual(
    framed(edit()),
  );
  const start = framed(Buffer.alloc(MAX_MESSAGE_BYTES + 1)).subarray(0, 100);
  expect(await through(new MessageStream({ edit }), start)).toEqual(start);
});

test("a damaged response is passed on whole, and without a ranking it is the very same", async () => {
  const sound = encode([
    [1, "7"],
    [2, assignment("shop/web", ["a", "b", "c"])],
    [5, "nonce"],
  ]);
  const ranking = { portName: "", ranks: [["b"]], isStrict: false };
  await fc.assert(
    fc.asyncProperty(fc.nat(sound.length - 1), fc.nat(255), async (index, byte) => {
      const damaged = framed(Buffer.from(sound).fill(byte, index, index + 1));
      expect(await through(new EndpointStream(() => undefined, log).responses, damaged)).toEqual(damaged);
      const output = await through(new EndpointStream(() => ranking, log).responses, damaged);
      expect(output.length).toBeGreaterThanOrEqual(damaged.length);
    }),
    SEEDED,
  );
});

test.each([
  ["too long", framed(Buffer.alloc(MAX_MESSAGE_BYTES + 1))],
  ["not understood", framed(Buffer.of(0x12, 0x7f))],
])("after a response that is %s, an older one is never sent again", (_, newer) => {
  let ranks = [["a"]];
  const stream = new EndpointStream(() => ({ portName: "", ranks, isStrict: false }), log);
  stream.responses.write(framed(encode([[2, assignment("shop/web", ["a", "b"])]])));
  stream.responses.read();
  stream.responses.write(newer);
  ranks = [["b"]];
  stream.rerank();
  expect(stream.responses.read().equals(newer)).toBe(true);
});
