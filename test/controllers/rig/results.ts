// The figures of a run, saved for table.js.
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

/** Contour's relay comes under `filter`. The peer's are `own zones`. */
export type Column =
  | "own zones"
  | "own zones and policy"
  | "stock"
  | "switch"
  | "filter"
  | "filter and counters"
  | "filter and cap"
  | "proxy"
  | "proxy and cap";

export class Results {
  private readonly figures: { event: string; column: Column; value: number }[] = [];
  // Several runs may share a folder.
  private readonly run = randomUUID();

  constructor(
    private readonly id: string,
    private readonly release: string,
  ) {}

  record(event: string, column: Column, value: number): void {
    this.figures.push({ event, column, value });
    const { id, release, figures, run } = this;
    const folder = process.env.NEARHOP_RESULTS;
    if (folder) writeFileSync(join(folder, `${id}-${run}.json`), JSON.stringify({ id, release, figures }));
  }
}
