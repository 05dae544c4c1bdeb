// Prints the figures that runs of the suite left in a folder as Markdown tables. A cell is the range over those runs.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const ORDER = [
  "stock",
  "switch",
  "filter",
  "filter and counters",
  "filter and cap",
  "proxy",
  "proxy and cap",
  "own zones",
  "own zones and policy",
];

const folder = process.argv[2];
const runs = readdirSync(folder).map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));
const figures = runs.flatMap(({ id, release, figures: own }, run) =>
  own.map((figure) => ({ ...figure, controller: `${id} ${release}`, run })),
);

const distinct = (items, field) => [...new Set(items.map((item) => item[field]))];
const line = (cells) => console.log(`| ${cells.join(" | ")} |`);

/** A cell that some run did not reach says how many did. */
function cellOf(measured, runCount) {
  if (measured.length === 0) return "";
  const values = distinct(measured, "value");
  const range = [...new Set([Math.min(...values), Math.max(...values)])].join(" to ");
  const count = distinct(measured, "run").length;
  return count < runCount ? `${range} (${count} of ${runCount} runs)` : range;
}

function printTable(shown) {
  if (shown.length === 0) return;
  const columns = ORDER.filter((name) => shown.some(({ column }) => column === name));
  const heading = ["Controller", "Event", ...columns.map((name) => name[0].toUpperCase() + name.slice(1))];
  for (const cells of [heading, heading.map(() => "---")]) line(cells);
  for (const controller of distinct(shown, "controller")) {
    const own = shown.filter((each) => each.controller === controller);
    const runCount = distinct(own, "run").length;
    for (const [index, event] of distinct(own, "event").entries()) {
      const cellIn = (column) =>
        cellOf(
          own.filter((each) => each.event === event && each.column === column),
          runCount,
        );
      line([index === 0 ? controller : "", event, ...columns.map(cellIn)]);
    }
  }
  console.log();
}

// The load cap's scenarios have their own layout, which begins each event's name.
const isUnderCap = ({ event }) => event.startsWith("1/1/4");
printTable(figures.filter((figure) => !isUnderCap(figure)));
printTable(figures.filter(isUnderCap));
