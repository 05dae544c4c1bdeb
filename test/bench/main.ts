// Usage: main.js [--record] [PART...]. With --record, each part's figures also go into the manual.
import { parseArgs } from "node:util";
import { machine, markdownOf, record } from "../results/page.js";
import { benchAudit } from "./audit.js";
import { benchControllerPods } from "./controller-pods.js";
import { benchCrowd } from "./crowd.js";
import { benchLoadCap } from "./load-cap.js";
import type { Line } from "./measure.js";
import { benchPods } from "./pods.js";
import { benchRelay } from "./relay.js";
import { benchScale } from "./scale.js";
import { benchSignals } from "./signals.js";
import { benchStart } from "./start.js";
import { benchThroughput } from "./throughput.js";

const PARTS: Record<string, () => Promise<Line[]> | Line[]> = {
  audit: benchAudit,
  "controller-pods": benchControllerPods,
  scale: benchScale,
  pods: benchPods,
  crowd: benchCrowd,
  throughput: benchThroughput,
  signals: benchSignals,
  relay: benchRelay,
  start: benchStart,
  "load-cap"() {
    const { tables, lines } = benchLoadCap();
    for (const table of tables) console.log(`${markdownOf(table)}\n`);
    return lines;
  },
};

const { positionals, values } = parseArgs({
  allowPositionals: true,
  options: { record: { type: "boolean" } },
});
const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}, only ${Object.keys(PARTS).join(", ")}.`);
console.log(`${machine()}\n`);
for (const [name, part] of Object.entries(PARTS)) {
  if (positionals.length > 0 && !positionals.includes(name)) continue;
  const lines = await part();
  const rows = lines.map(({ what, figure, target = "", holds }) => [
    what,
    figure,
    holds === false ? `${target}: **missed**` : target,
  ]);
  const table = markdownOf([[`\`${name}\``, `On Node ${process.versions.node}`, "Target"], ...rows]);
  console.log(`${table}\n`);
  if (values.record) await record({ [`bench-${name}`]: table });
  if (lines.some(({ holds }) => holds === false)) process.exitCode = 1;
}
// Idle connections to the stopped clusters would keep it waiting.
process.exit();
