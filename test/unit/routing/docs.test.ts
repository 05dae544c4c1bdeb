import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { CONTROLLERS } from "../../../routing/controllers/index.js";
import { Flags } from "../../../routing/objects/arguments.js";
import { REASON_CODES, VERDICTS } from "../../../routing/objects/reasons.js";

function matchesIn(page: string, pattern: RegExp): (string | undefined)[] {
  const text = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), "utf8");
  return Array.from(text.matchAll(pattern), ([, name]) => name);
}
const FIRST_CELL = /^\| `([^`]+)` /gm;

test("every reason code has a heading in docs/reasons.md, and the reverse", () => {
  expect(matchesIn("reasons.md", /^### (.*)$/gm).sort()).toEqual(REASON_CODES.toSorted());
});

test("docs/reasons.md lists the verdicts in their order", () => {
  expect(matchesIn("reasons.md", FIRST_CELL)).toEqual(VERDICTS);
});

test("docs/controllers.md has a row for every controller", () => {
  expect(matchesIn("controllers.md", FIRST_CELL)).toEqual(CONTROLLERS.map(({ id }) => id));
});

test("the Terraform setting in docs/gitops.md ignores every switch", () => {
  const patterns = matchesIn("gitops.md", /^ {4}(".*\$"),$/gm).map(
    (quoted = "") => new RegExp(JSON.parse(quoted)),
  );
  const keys = CONTROLLERS.flatMap((base) => [base, ...Object.values(base.variants ?? {})]).flatMap(
    (controller) => controller.switch?.key({ flags: new Flags(), image: "", config: {} }) ?? [],
  );

  expect(keys).toContain("traefik.io/service.nativelb");
  expect(keys.filter((key) => !patterns.some((pattern) => pattern.test(key)))).toEqual([]);
});
