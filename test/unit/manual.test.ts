import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import { CONTROLLERS } from "../controllers/data/index.js";

const MANUAL = [
  "README.md",
  ...readdirSync("docs").flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];
const PAGES = [...MANUAL, "CHANGELOG.md", "examples/README.md", "test/README.md"];
const read = (path) => readFileSync(path, "utf8");
const proseOf = (path) => read(path).replaceAll(/^```.*?^```$/gms, "");
const anchorsOf = (path) =>
  [...proseOf(path).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(PAGES)("every link in %s leads to a file and a heading", (page) => {
  const links = [...proseOf(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
  const broken = links.filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
});

test("the manual has at most 15 pages and 20,000 words, as wc counts them", () => {
  expect(MANUAL.length).toBeLessThanOrEqual(15);
  expect(MANUAL.flatMap((page) => read(page).match(/\S+/g)).length).toBeLessThanOrEqual(20_000);
});

test("the README links to every page", () => {
  expect(PAGES.slice(1).filter((page) => !read("README.md").includes(`(${page}`))).toEqual([]);
});

test.each(CONTROLLERS.filter(({ filterSetting }) => filterSetting))(
  "the manual names the setting that $id gets in the conformance suite",
  ({ id, chart, filterSetting }) => {
    const rows = read("docs/production.md").split("\n");
    expect(rows.find((row) => row.includes(`/${chart?.release ?? id}\``))).toContain(`\`${filterSetting}\``);
  },
);
