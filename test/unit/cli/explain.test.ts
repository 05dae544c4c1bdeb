import { existsSync, readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { REASON_CODES, VERDICTS } from "../../../routing/objects/reasons.js";
import { runCli } from "../support/cli.js";

const evidence = readFileSync(new URL("../../../commands/trace/evidence.ts", import.meta.url), "utf8");
const DIAGNOSES = /type DiagnosisCode =([^;]+)/.exec(evidence)?.[1]?.match(/[a-z-]+/g) ?? [];
const CODES = [...new Set([...VERDICTS, ...REASON_CODES, ...DIAGNOSES])];

test("without a code it lists every verdict, reason and diagnosis", async () => {
  const { code, stdout } = await runCli(["explain"]);
  const listed = stdout.match(/^ {2}.*/gm)?.flatMap((line) => line.match(/[a-z-]+/g) ?? []);

  expect(code).toBe(0);
  expect(DIAGNOSES).toContain("pinned");
  expect(new Set(listed)).toEqual(new Set(CODES));
});

test("each has a text without markup, and points to pages that exist", async () => {
  for (const code of CODES) {
    const { stdout } = await runCli(["explain", code]);
    const pages = Array.from(stdout.matchAll(/^ {2}See (\/[^#\n]+)/gm), ([, page = ""]) => page);

    expect(stdout).toMatch(new RegExp(`^${code} \\(.+\\)\\n\\n {2}\\S`));
    expect(stdout).not.toMatch(/`|\]\(/);
    expect(new Set(pages.map(existsSync))).toEqual(new Set([true]));
  }
});

test("a code may be pasted as a report prints it", async () => {
  const { stdout } = await runCli(["explain", "[Sticky-Sessions]"]);

  expect(stdout).toContain("pins clients to pods");
  expect(stdout).toContain("nearhop.dev/accept: sticky-sessions");
});

test("a word that audit and trace both use has both meanings", async () => {
  expect((await runCli(["explain", "bypassed"])).stdout).toMatch(/\(Verdicts\).*\(Diagnoses of trace\)/s);
});

test.each([
  ["honored", "Did you mean honoured?"],
  ["sticky_session", "Did you mean sticky-sessions?"],
  ["stiky", "Did you mean sticky-sessions?"],
  ["constructor", "There is no code"],
  ["", "nearhop explain lists them all."],
])("%j is refused with: %s", async (word, hint) => {
  expect(await runCli(["explain", word])).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(hint),
  });
});
