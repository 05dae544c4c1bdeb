// The conformance suite's figures as tables, with a column for each controller.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { markdownOf } from "./page.js";

export const FAULTS = "when near pods fail";
export const PEER = "envoy-gateway";
const GROUPS = {
  faults: [FAULTS],
  load: ["with the default cap", "with a load cap"],
  relay: ["with the relay"],
};
const USUAL_COLUMNS = ["filter", "own zones"];
const COLUMN_NOTES = { "filter and counters": "†", "own zones and policy": "" };

/** Each figure has its `id`, `group`, `event`, `column` and `value`. */
export function runsIn(folder) {
  const files = readdirSync(folder).filter((file) => file.endsWith(".json"));
  return files.sort().map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));
}

export function valueIn({ figures }, group, event, ...columns) {
  return figures.find((each) => each.group === group && each.event === event && columns.includes(each.column))
    ?.value;
}

const distinct = (items) => [...new Set(items)];
const isShown = ({ event }) => !/: (sent|% that stays near)$/.test(event);

/** A row for each event and means, with stock's figure from beside it in brackets. */
function tableOf(runs, isWanted) {
  const rowOf = ({ event, column }, hasOthers) => {
    const label = event.replace(/: failed$/, "");
    if (column === "stock") return hasOthers ? undefined : `${label}, stock`;
    return USUAL_COLUMNS.includes(column) || column in COLUMN_NOTES ? label : `${label}, ${column}`;
  };
  const cells = runs.map((run) => {
    const own = run.figures.filter((each) => isWanted(each.group) && isShown(each));
    return new Map(
      own.map((figure) => {
        const { group, event, column, value } = figure;
        const stock = column === "stock" ? undefined : valueIn(run, group, event, "stock");
        const hasOthers = own.some((each) => each.group === group && each.event === event && each !== figure);
        const cell = `${value}${COLUMN_NOTES[column] ?? ""}${stock === undefined ? "" : ` (${stock})`}`;
        return [rowOf(figure, hasOthers), cell];
      }),
    );
  });
  const shown = runs.map((run, index) => ({ run, own: cells[index] })).filter(({ own }) => own.size > 0);
  const rows = distinct(shown.flatMap(({ own }) => [...own.keys()])).filter(Boolean);
  if (rows.length === 0) return "";
  return markdownOf([
    ["Event", ...shown.map(({ run }) => `${run.id} ${run.release}`)],
    ...rows.map((row) => [row, ...shown.map(({ own }) => own.get(row) ?? "")]),
  ]);
}

/** Failed requests, and the share that the near pod answered. */
function peerTableOf(runs) {
  const [peer, contour] = [PEER, "contour"].map((id) => runs.find((run) => run.id === id));
  if (!peer) return "";
  const columns = [
    ["Envoy Gateway, no locality", peer, "stock"],
    ["With its zones", peer, "own zones"],
    ["With its zones and the policy", peer, "own zones and policy"],
    ...(contour ? [["Contour with nearhop", contour, "filter"]] : []),
  ];
  const cellOf = (fault, run, column) => {
    const [failed, near] = ["failed", "% that stays near"].map((what) =>
      valueIn(run, FAULTS, `${fault}: ${what}`, column),
    );
    return failed === undefined ? "" : `${failed}, ${near}% near`;
  };
  return markdownOf([
    ["Event", ...columns.map(([title]) => title)],
    ...faultsOf(peer).map((fault) => [
      fault,
      ...columns.map(([, run, column]) => cellOf(fault, run, column)),
    ]),
  ]);
}

export function faultsOf({ figures }) {
  return distinct(
    figures.filter(({ group }) => group === FAULTS).map(({ event }) => event.replace(/: .*/, "")),
  );
}

/** By the name of their block in the page. */
export function tablesOf(runs) {
  const own = runs.filter(({ id }) => id !== PEER);
  const named = Object.entries(GROUPS).map(([name, groups]) => [
    name,
    tableOf(own, (group) => groups.includes(group)),
  ]);
  const others = tableOf(own, (group) => !Object.values(GROUPS).flat().includes(group));
  const machines = distinct(runs.map(({ machine }) => machine)).join("; ");
  return {
    ...Object.fromEntries(named),
    peer: peerTableOf(runs),
    changes: others,
    machine: `The suite ran on ${machines}.`,
  };
}
