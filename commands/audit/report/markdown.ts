import { plural, printable } from "../../io.js";
import { ReportView, nameOf, sentenceOf } from "./report-view.js";
import type { Report } from "./report.js";

/** Keeps text from becoming markup, a link, a mention or an emoji. */
function text(value: string): string {
  return printable(value)
    .replace(/[\\`*_[\]|~#!$]/g, "\\$&")
    .replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/@|\\#|:(?=\/\/|[\w\\+-]+:)|(?<=www)\./gi, "$&<!-- -->");
}

function table(headings: string[], rows: string[][][]): string[] {
  const line = (cells: string[]): string => `| ${cells.join(" | ")} |`;
  return [
    line(headings),
    line(headings.map(() => "---")),
    ...rows.map((row) => line(row.map((cell) => cell.map(text).join("<br>")))),
  ];
}

/** For a pull request's comment. `top` bounds each list; 0 shows all. */
export function renderMarkdown(report: Report, top: number): string {
  const reportView = new ReportView(report);
  const first = <T>(items: T[]): T[] => (top > 0 ? items.slice(0, top) : items);
  const more = (items: unknown[], noun = "route"): string[] =>
    first(items).length < items.length ? ["", `… and ${plural(items.length - top, `more ${noun}`)}.`] : [];
  const section = (title: string, items: unknown[], lines: string[]): string[] =>
    items.length > 0 ? ["", `## ${title}`, "", ...lines] : [];
  const list = (title: string, items: string[]): string[] =>
    section(
      title,
      items,
      items.map((item) => `- ${text(item)}`),
    );
  const rows = reportView.rowsOf([...first(reportView.findings), ...first(reportView.others)]);
  const [findings, others] = [
    rows.filter(({ route }) => route.rank),
    rows.filter(({ route }) => !route.rank),
  ];
  const findingRows = findings.map(({ route, title, why, gain, cost, todo }) => [
    [String(route.rank)],
    [route.verdict],
    [title],
    why,
    gain,
    cost,
    todo,
  ]);
  const otherRows = others.map(({ route, title, why, cost, todo }) => [
    [route.verdict],
    [title],
    [...why, ...cost],
    todo,
  ]);
  const lines = [
    "# nearhop audit",
    ...reportView.summary.flatMap((line) => ["", text(line)]),
    ...list(
      "Input that could not be read",
      report.problems.map(({ file, line, message }) => `In ${file}, line ${line}: ${message}`),
    ),
    ...section("Findings", findings, [
      ...table(["Rank", "Verdict", "Route", "Why", "Gain", "Cost", "Do"], findingRows),
      ...more(reportView.findings),
    ]),
    ...section("Other routes", others, [
      ...table(["Verdict", "Route", "Why", "Do"], otherRows),
      ...more(reportView.others),
    ]),
    ...list("Not audited", first(reportView.skipped)),
    ...more(reportView.skipped, "object"),
    ...list(
      "Sidecars",
      report.sidecars.map((sidecar) => `${nameOf(sidecar)}: ${sentenceOf(sidecar.reason)}`),
    ),
    ...list("Notes", reportView.notesOn(rows.map(({ route }) => route))),
  ];
  return `${lines.join("\n")}\n`;
}
