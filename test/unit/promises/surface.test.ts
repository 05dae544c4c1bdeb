// A program written against a release keeps working.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "@jest/globals";
import { Ajv } from "ajv";
import { load } from "js-yaml";
import { REASON_CODES } from "../../../routing/plan/reasons.js";
import { VERDICTS } from "../../../routing/plan/verdict.js";
import { Server } from "../admission/serving.js";
import { runCli } from "../support/cli.js";
import { fieldsOf } from "./fields.js";

interface Surface {
  /** For each command, its flags with `<>` where one takes a value. */
  commands: Record<string, string[]>;
  runs: { args: string[]; code: number; fields: string[] }[];
  verdicts: string[];
  reasons: string[];
  metrics: string[];
  chartValues: string[];
}

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");
const RELEASE = fileURLToPath(new URL("v0.1.0", import.meta.url));
const released = JSON.parse(read("v0.1.0/surface.json")) as Surface;

test.each(Object.entries(released.commands))("nearhop %s has its flags", async (command, flags) => {
  const { code, stdout } = await runCli([...command.split(" "), "--help"]);
  const help = stdout.replace(/\s+/g, " ").replace(/<[^>]*>/g, "<>");
  expect(code).toBe(0);
  expect(help).toContain(`Usage: nearhop ${command} `);
  expect(flags.filter((flag) => !help.includes(flag))).toEqual([]);
});

test.each(released.runs)(
  "nearhop $args exits with $code, and has its JSON fields",
  async ({ args, code, fields }) => {
    const result = await runCli(args.map((arg) => arg.replace(/^RELEASE/, RELEASE)));
    expect(result.code).toBe(code);
    if (fields.length > 0)
      expect(fieldsOf(JSON.parse(result.stdout))).toEqual(expect.arrayContaining(fields));
  },
);

test("the verdicts are the same, and no reason code is gone", () => {
  expect(VERDICTS.toSorted()).toEqual(released.verdicts.toSorted());
  expect(REASON_CODES).toEqual(expect.arrayContaining(released.reasons));
});

test("the server has its routes and metrics", async () => {
  const server = await Server.start([]);
  try {
    for (const path of ["/healthz", "/readyz"]) expect((await server.get(path)).status).toBe(200);
    const { body } = await server.get("/metrics");
    expect(released.metrics.filter((type) => !body.includes(`# TYPE ${type}\n`))).toEqual([]);
  } finally {
    await server.stop();
  }
});

describe("the chart", () => {
  const chartFile = (name: string) => read(`../../../manifests/chart/${name}`);

  test("accepts the release's values file", () => {
    const validate = new Ajv({ strict: false }).compile(JSON.parse(chartFile("values.schema.json")));
    validate(load(read("v0.1.0/values.yaml")));
    expect(validate.errors).toBeNull();
  });

  test("has every value that the release had", () => {
    expect(fieldsOf(load(chartFile("values.yaml")))).toEqual(expect.arrayContaining(released.chartValues));
  });
});
