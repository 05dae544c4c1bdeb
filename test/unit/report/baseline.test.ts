import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "@jest/globals";
import { NGINX } from "../routing/installs.js";
import { runCli } from "../support/cli.js";
import { folderWith } from "../support/scratch.js";
import { audit, reportOf, traffic } from "./auditing.js";
import { app, controllersOn, type AppOptions } from "./clusters.js";

const ZONES = ["a1", "b1", "c1"];
const SWITCH = { [`${NGINX}service-upstream`]: "true" };
const STATES = {
  "no-topology": { spec: { trafficDistribution: undefined } },
  bypassed: {},
  honoured: { onIngress: SWITCH },
  "opted-out": { onIngress: { "nearhop.dev/policy": "never" } },
  unsafe: { onIngress: { [`${NGINX}affinity`]: "cookie" } },
  broken: { onIngress: SWITCH, spec: { ports: [{ port: 81, targetPort: 80 }] } },
} satisfies Record<string, AppOptions>;
type State = keyof typeof STATES;

const clusterOf = (states: Record<string, State | undefined>) => [
  ...controllersOn(ZONES),
  ...Object.entries(states).flatMap(([key, state]) => (state ? app(key, ZONES, STATES[state]) : [])),
];
const PLAIN = clusterOf({ "shop/web": "no-topology" });
const FIXED = clusterOf({ "shop/web": "honoured" });

const saved = (content: string | Buffer) => [
  "--baseline",
  join(folderWith({ "before.json": content }), "before.json"),
];
const jsonOf = async (objects: object[], ...args: string[]) =>
  (await audit(objects, "-o", "json", ...args)).stdout;
const baselineOf = async (objects: object[], ...args: string[]) => saved(await jsonOf(objects, ...args));

test.each<[State | undefined, State | undefined, string[], number]>([
  ["no-topology", "honoured", ["fixed"], 0],
  ["bypassed", "honoured", ["fixed"], 0],
  ["bypassed", "bypassed", [], 0],
  ["bypassed", undefined, ["gone"], 0],
  ["bypassed", "opted-out", ["changed"], 0],
  ["bypassed", "no-topology", ["changed"], 0],
  ["honoured", "no-topology", ["changed"], 0],
  ["broken", "bypassed", ["changed"], 0],
  [undefined, "honoured", [], 0],
  [undefined, "bypassed", ["new"], 2],
  ["honoured", "bypassed", ["new"], 2],
  ["bypassed", "unsafe", ["new"], 2],
  ["bypassed", "broken", ["new"], 2],
])("a route that was %s and is %s is in %j, and exits %i", async (before, now, lists, code) => {
  const flags = await baselineOf(clusterOf({ "shop/web": before }));
  const result = await audit(clusterOf({ "shop/web": now }), "-o", "json", ...flags);
  const { baseline } = JSON.parse(result.stdout) as { baseline: object };

  expect(Object.entries(baseline).filter(([, value]) => Array.isArray(value) && value.length > 0)).toEqual(
    lists.map((list) => [list, [expect.objectContaining({ before: before ?? null, now: now ?? null })]]),
  );
  expect(result.code).toBe(code);
});

test.each(["table", "markdown", "html"])("%s tells what was fixed and saved", async (format) => {
  const flags = [...(await baselineOf(PLAIN)), ...traffic("shop,web,3e12"), "--price-per-gb", "0.02"];
  const text = (await audit(FIXED, "-o", format, ...flags)).stdout
    .replace(/<[^>]*>/g, "")
    .replace(/\s+/g, " ");

  expect(text).toContain("1 route fixed, no new findings.");
  expect(text).toContain("67% → 0% leave their zone");
  expect(text).toContain("40.00, for 2 TB less across zones");
  expect(text).toContain("Fixed: Ingress shop/web → web:80 asked for nothing, and is now honoured.");
});

test("neither a route that has gone nor traffic that has shrunk is a saving", async () => {
  const before = clusterOf({ "shop/web": "bypassed", "shop/api": "bypassed" });
  const flags = await baselineOf(before, ...traffic("shop,web,9e12\nshop,api,9e12"));
  const { baseline } = await reportOf(
    clusterOf({ "shop/web": "bypassed" }),
    ...flags,
    ...traffic("shop,web,1e9"),
  );

  expect(baseline).toMatchObject({ knownFindings: 1, estimate: { routes: 1, bytes: 1e9, savedBytes: 0 } });
});

test("without traffic of its own, a report uses the baseline's, and a step back is a cost", async () => {
  const flags = await baselineOf(FIXED, ...traffic("shop,web,3e12"));

  expect((await audit(PLAIN, ...flags, "--price-per-gb", "0.02")).stdout.replace(/\s+/g, " ")).toContain(
    "Added cost a month, by estimate at the baseline's traffic: 40.00, for 2 TB more across zones.",
  );
});

test.each([[["-n", "shop"]], [["shop/web"]]])("what %j leaves out has not gone", async (scope) => {
  const both = clusterOf({ "shop/web": "bypassed", "bank/web": "bypassed" });

  expect((await reportOf(both, ...scope, ...(await baselineOf(both)))).baseline).toMatchObject({
    gone: [],
    knownFindings: 1,
  });
});

test("what --prefer assumed is not what the cluster did, in either report", async () => {
  const whatIf = await baselineOf(PLAIN, "--prefer", "zone");
  const switched = [
    ...controllersOn(ZONES),
    ...app("shop/web", ZONES, { ...STATES["no-topology"], onIngress: SWITCH }),
  ];

  expect((await reportOf(FIXED, ...whatIf)).baseline).toMatchObject({
    prefer: "zone",
    fixed: [{ before: "no-topology" }],
    estimate: { leavesZone: { before: 0.6667, now: 0 } },
  });
  expect((await reportOf(PLAIN, ...whatIf)).baseline).toMatchObject({ fixed: [], changed: [] });
  expect((await audit(clusterOf({ "shop/web": "bypassed" }), ...whatIf)).code).toBe(2);
  expect((await audit(PLAIN, "--prefer", "zone", ...whatIf)).code).toBe(0);
  expect((await reportOf(switched, "--prefer", "zone", ...(await baselineOf(PLAIN)))).baseline).toMatchObject(
    {
      fixed: [],
      estimate: { leavesZone: { before: 0.6667, now: 0.6667 } },
    },
  );
});

test.each(["9711270", "2ab48cd"])("a report of %s excuses the findings that it has", async (id) => {
  const path = (name: string) => fileURLToPath(new URL(`../promises/v0.1.0-${id}/${name}`, import.meta.url));
  const args = ["audit", "-f", path("cluster.yaml")];

  expect((await runCli(args)).code).toBe(2);
  expect(await runCli([...args, "--baseline", path("report.json")])).toMatchObject({ code: 0, stderr: "" });
});

test.each<[string, (json: string) => Buffer]>([
  ["UTF-16, by PowerShell", (json) => Buffer.from(`\uFEFF${json.replaceAll("\n", "\r\n")}`, "utf16le")],
  ["big-endian UTF-16", (json) => Buffer.from(`\uFEFF${json}`, "utf16le").swap16()],
  ["UTF-8 with a BOM", (json) => Buffer.from(`\uFEFF${json}`)],
])("a baseline saved as %s gives the same result", async (_, encode) => {
  const json = await jsonOf(PLAIN);
  const { baseline } = await reportOf(FIXED, ...saved(json));

  expect((await reportOf(FIXED, ...saved(encode(json)))).baseline).toEqual({
    ...baseline,
    file: expect.any(String),
  });
});

test.each<[string, (json: string) => string | Buffer]>([
  ["is empty", () => ""],
  ["is cut short", (json) => json.slice(0, 200)],
  ["is not JSON", () => "1 route: 1 bypassed"],
  ["without a byte order mark", (json) => Buffer.from(json, "utf16le")],
  ["is SARIF", () => '{"version":"2.1.0","runs":[]}'],
  ["is not an audit's report", () => '{"schemaVersion":1,"choices":[]}'],
  ["is not an audit's report", () => "null"],
  ["has schemaVersion 2", (json) => json.replace('"schemaVersion": 1', '"schemaVersion": 2')],
  [
    'routes.0.verdict cannot be "fine"',
    (json) => json.replace('"verdict": "no-topology"', '"verdict": "fine"'),
  ],
  ["routes.0.service is missing", (json) => json.replace('"service": "web",', "")],
])("a baseline is refused with: %s", async (cause, damage) => {
  expect(await audit(FIXED, ...saved(damage(await jsonOf(PLAIN))))).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(cause),
  });
});
