// The figures of a controller, in a file that test/results/main.js makes tables of.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { machine } from "../../results/page.js";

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

interface Figure {
  group: string;
  event: string;
  column: Column;
  value: number;
}

export class Results {
  /** The group of scenarios that is running. */
  group = "";
  private readonly file?: string;
  private figures: Figure[] = [];
  private readonly measured = new Set<string>();

  constructor(
    private readonly id: string,
    private readonly release: string,
  ) {
    const folder = process.env.NEARHOP_RESULTS;
    this.file = folder && join(folder, `${id}.json`);
    if (this.file && existsSync(this.file))
      this.figures = JSON.parse(readFileSync(this.file, "utf8")).figures;
  }

  /** A group's first figure takes the place of all that an earlier run of that group left. */
  record(event: string, column: Column, value: number): void {
    const { id, release, group, file } = this;
    if (!this.measured.has(group)) this.figures = this.figures.filter((each) => each.group !== group);
    this.measured.add(group);
    this.figures.push({ group, event, column, value });
    const { figures } = this;
    if (file)
      writeFileSync(file, `${JSON.stringify({ id, release, machine: machine(), figures }, null, 2)}\n`);
  }
}
