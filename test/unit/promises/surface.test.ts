// A program written against a release keeps working.
import { readFileSync } from "node:fs";
import { describe, expect, test } from "@jest/globals";
import { Ajv } from "ajv";
import { load } from "js-yaml";
import { REASON_CODES, VERDICTS } from "../../../routing/objects/reasons.js";
import { until } from "../forwarding/loopback.js";
import { runCli } from "../support/cli.js";
import { fieldsOf } from "./fields.js";
import { RELEASES } from "./releases.js";
import { metricsIn, runRecorded, sidecarMetrics, startServer } from "./running.js";

interface Surface {
  /** For each command, its flags with `<>` where one takes a value. */
  commands: Record<string, string[]>;
  runs: { args: string[]; code: number; fields: string[] }[];
  verdicts: string[];
  reasons: string[];
  metrics: string[];
  /** By the sidecar's mode. */
  sidecarMetrics?: Record<string, string[]>;
  chartValues: string[];
}

const chartFile = (name: string) =>
  readFileSync(new URL(`../../../manifests/chart/${name}`, import.meta.url), "utf8");

describe.each(RELEASES)("$name", (release) => {
  const released = JSON.parse(release.read("surface.json")) as Surface;

  // `dial` was hidden and in no manual. Only trace's own pods ran it.
  const commands = Object.entries(released.commands).filter(([name]) => name !== "dial");

  test.each(commands)("nearhop %s has its flags", async (command, flags) => {
    const { code, stdout } = await runCli([...command.split(" "), "--help"]);
    const help = stdout.replace(/\s+/g, " ").replace(/<[^>]*>/g, "<>");
    expect(code).toBe(0);
    expect(help).toContain(`Usage: nearhop ${command} `);
    expect(flags.filter((flag) => !help.includes(flag))).toEqual([]);
  });

  test.each(released.runs)(
    "nearhop $args exits with $code, and has its JSON fields",
    async ({ args, code, fields }) => {
      const result = await runRecorded(release, args);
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
    const get = await startServer();
    await until(async () => {
      for (const path of ["/healthz", "/readyz"]) expect((await get(path)).status).toBe(200);
      expect(metricsIn((await get("/metrics")).body)).toEqual(expect.arrayContaining(released.metrics));
    });
  });

  for (const [mode, metrics] of Object.entries(released.sidecarMetrics ?? {}))
    test(`the ${mode} sidecar has its metrics`, async () => {
      expect(metricsIn(await sidecarMetrics(mode))).toEqual(expect.arrayContaining(metrics));
    });

  test("the chart accepts the release's values file", () => {
    const validate = new Ajv({ strict: false }).compile(JSON.parse(chartFile("values.schema.json")));
    validate(load(release.read("values.yaml")));
    expect(validate.errors).toBeNull();
  });

  test("the chart has every value that the release had", () => {
    expect(fieldsOf(load(chartFile("values.yaml")))).toEqual(expect.arrayContaining(released.chartValues));
  });
});
