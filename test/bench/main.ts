// Usage: main.js [audit] [controller-pods] [scale] [pods] [crowd] [throughput] [signals] [relay] [load-cap]
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { benchAudit } from "./audit.js";
import { benchControllerPods } from "./controller-pods.js";
import { benchCrowd } from "./crowd.js";
import { benchLoadCap } from "./load-cap.js";
import type { Line } from "./measure.js";
import { benchPods } from "./pods.js";
import { benchRelay } from "./relay.js";
import { benchScale } from "./scale.js";
import { benchSignals } from "./signals.js";
import { benchThroughput } from "./throughput.js";

const { positionals } = parseArgs({ allowPositionals: true });

function printTable([head = [], ...rows]: string[][]): void {
  console.log(
    `${[head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n")}\n`,
  );
}

function printLines(lines: Line[]): void {
  const rows = lines.map(({ what, figure, target = "", holds }) => [
    what,
    figure,
    holds === false ? `${target}: **missed**` : target,
  ]);
  printTable([["What", "Measured", "Target"], ...rows]);
  if (lines.some(({ holds }) => holds === false)) process.exitCode = 1;
}

const PARTS: Record<string, () => Promise<void> | void> = {
  audit: () => benchAudit().then(printLines),
  "controller-pods": () => benchControllerPods().then(printLines),
  scale: () => benchScale().then(printLines),
  pods: () => benchPods().then(printLines),
  crowd: () => benchCrowd().then(printLines),
  throughput: () => benchThroughput().then(printLines),
  signals: () => benchSignals().then(printLines),
  relay: () => benchRelay().then(printLines),
  "load-cap"() {
    const { tables, lines } = benchLoadCap();
    tables.forEach(printTable);
    printLines(lines);
  },
};

const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
if (unknown) throw new Error(`There is no part ${unknown}, only ${Object.keys(PARTS).join(", ")}.`);
console.log(`${cpus().length} × ${cpus()[0]?.model}, Node ${process.version}\n`);
for (const [name, part] of Object.entries(PARTS)) {
  if (positionals.length === 0 || positionals.includes(name)) await part();
}
// Idle connections to the stopped clusters would keep it waiting.
process.exit();
