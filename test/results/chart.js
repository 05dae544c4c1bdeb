// The chart of faults. Its bars compare like with like, since Contour and Envoy Gateway both run Envoy.
import { FAULTS, faultsOf, PEER, valueIn } from "./tables.js";

const SERIES = [
  { name: "Stock", id: "contour", columns: ["stock"], colour: "#8c959f" },
  { name: "nearhop", id: "contour", columns: ["filter", "filter and counters"], colour: "#0969da" },
  { name: "Envoy Gateway's zones", id: PEER, columns: ["own zones"], colour: "#e8b04b" },
  { name: "The same, with a policy", id: PEER, columns: ["own zones and policy"], colour: "#a35200" },
];
const PANELS = [
  { title: "Failed requests", x: 250, shareOf: (of) => (100 * of("failed")) / of("sent") },
  { title: "Answered by the near pod", x: 580, shareOf: (of) => of("% that stays near") },
];
const [WIDTH, TOP, BAR, GAP, PIXELS_PER_POINT] = [900, 66, 13, 14, 2.7];
const ROW = SERIES.length * BAR + GAP;

const escaped = (words) => words.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
const text = (x, y, words, more = "") => `<text x="${x}" y="${y}"${more}>${escaped(words)}</text>`;
const bar = (x, y, width, height, colour) =>
  `<rect x="${x.toFixed(1)}" y="${y}" width="${width.toFixed(1)}" height="${height}" fill="${colour}"/>`;

/** A bar for one controller, and over it a line for the range of all that nearhop ran on. */
function marksOf(runs, fault, { id, columns, colour }, { x, shareOf }, y) {
  const shareIn = (run) => shareOf((what) => valueIn(run, FAULTS, `${fault}: ${what}`, ...columns));
  const [own] = runs.filter((run) => run.id === id).map(shareIn);
  const all = runs
    .filter((run) => (run.id === PEER) === (id === PEER))
    .map(shareIn)
    .filter(Number.isFinite);
  if (!Number.isFinite(own)) return [];
  const [least, most] = [Math.min(...all), Math.max(...all)].map((share) => x + share * PIXELS_PER_POINT);
  return [
    bar(x, y, Math.max(own * PIXELS_PER_POINT, 1), BAR - 2, colour),
    ...(most - least >= 1 ? [bar(least, y + 5, most - least, 1, "#1f2328")] : []),
    text(Math.round(most) + 5, y + 10, `${Math.round(own)}%`, ' font-size="11"'),
  ];
}

export function chartOf(runs) {
  const faults = faultsOf(runs.find(({ id }) => id === PEER) ?? { figures: [] });
  const height = TOP + faults.length * ROW + 22;
  const parts = [
    bar(0, 0, WIDTH, height, "#fff"),
    ...SERIES.flatMap(({ name, colour }, index) => {
      const x = [250, 330, 430, 620][index];
      return [bar(x, 12, 11, 11, colour), text(x + 16, 22, name)];
    }),
    ...PANELS.map(({ title, x }) => text(x, 54, title, ' font-weight="bold"')),
    ...faults.flatMap((fault, row) => [
      ...fault
        .match(/\S.{0,31}(?=\s|$)/g)
        .map((line, index) => text(12, TOP + row * ROW + 24 + index * 16, line)),
      ...PANELS.flatMap((panel) =>
        SERIES.flatMap((series, index) => marksOf(runs, fault, series, panel, TOP + row * ROW + index * BAR)),
      ),
    ]),
    text(
      250,
      height - 12,
      "Stock and nearhop are on Contour. A line is the range over every controller that was run.",
      ' font-size="11"',
    ),
  ];
  const frame = `viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${frame}>\n${parts.join("\n")}\n</svg>\n`;
}
