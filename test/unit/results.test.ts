import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import { chartOf } from "../results/chart.js";
import { runsIn, tablesOf } from "../results/tables.js";

const runs = runsIn("test/results");
const unpadded = (text: string) => text.replaceAll(/ +/g, " ").replaceAll(/-{3,}/g, "---");

test("the page of results and its chart show the recorded figures", () => {
  const page = unpadded(readFileSync("docs/results.md", "utf8"));
  for (const table of Object.values(tablesOf(runs))) expect(page).toContain(`\n\n${unpadded(table)}\n\n`);
  expect(readFileSync("docs/faults.svg", "utf8")).toBe(chartOf(runs));
});
