import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { readTopics } from "../../../commands/explain/manual.js";
import { reasonsPage } from "../../../commands/explain/reasons-page.js";
import { CONTROLLERS } from "../../../routing/controllers/index.js";
import { Flags } from "../../../routing/objects/arguments.js";
import { REASON_CODES, VERDICTS } from "../../../routing/objects/reasons.js";

const read = (page: string) => readFileSync(new URL(`../../../docs/${page}`, import.meta.url), "utf8");

function matchesIn(page: string, pattern: RegExp): (string | undefined)[] {
  return Array.from(read(page).matchAll(pattern), ([, name]) => name);
}

test("docs/reasons.md is what `npm run reasons` writes", () => {
  expect(read("reasons.md")).toBe(reasonsPage());
});

test("every reason code has a heading in docs/reasons.md, and the reverse", () => {
  expect(matchesIn("reasons.md", /^### (.*)$/gm).sort()).toEqual(REASON_CODES.toSorted());
});

test("docs/reasons.md starts with the verdicts in their order", () => {
  expect(Object.keys(readTopics()[0]?.codes ?? {})).toEqual(VERDICTS);
});

test("docs/support.md names every controller", () => {
  expect(CONTROLLERS.map(({ id }) => id).filter((id) => !read("support.md").includes(`\`${id}\``))).toEqual(
    [],
  );
});

test("the Terraform setting in docs/fix.md ignores every switch", () => {
  const patterns = matchesIn("fix.md", /^ {4}(".*\$"),$/gm).map(
    (quoted = "") => new RegExp(JSON.parse(quoted)),
  );
  const keys = CONTROLLERS.flatMap((base) => [base, ...Object.values(base.variants ?? {})]).flatMap(
    (controller) => controller.switch?.key({ flags: new Flags(), image: "", config: {} }) ?? [],
  );

  expect(keys).toContain("traefik.io/service.nativelb");
  expect(keys.filter((key) => !patterns.some((pattern) => pattern.test(key)))).toEqual([]);
});
