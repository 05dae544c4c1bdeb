// Usage: main.js [FOLDER]. Prints the tables of the figures in FOLDER, or else writes this folder's into the manual.
import { writeFileSync } from "node:fs";
import { chartOf } from "./chart.js";
import { record } from "./page.js";
import { runsIn, tablesOf } from "./tables.js";

const [folder] = process.argv.slice(2);
const runs = runsIn(folder ?? "test/results");
if (folder) console.log(Object.values(tablesOf(runs)).filter(Boolean).join("\n\n"));
else {
  await record(tablesOf(runs));
  writeFileSync("docs/faults.svg", chartOf(runs));
}
