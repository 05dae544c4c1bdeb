// The same steady load on a route that asks for nothing and on one that asks for locality, to the same pods.
import { failures, startLoad, type LoadOptions } from "../../cluster/harness/index.js";
import type { Sample } from "../../cluster/programs/load.js";
import type { Column } from "./results.js";
import type { Rig } from "./rig.js";
import { hostOf, merged, type RouteOptions } from "./routes.js";

export interface Compared {
  stock: number;
  near: number;
  /** The requests on the route that asks. */
  samples: Sample[];
  byColumn: Map<Column, Sample[]>;
}

let pairs = 0;

export class Pair {
  readonly name = `asking${++pairs}`;
  /** The route behind each column of figures. */
  readonly routes = new Map<Column, string>([["stock", `plain${pairs}`]]);

  private constructor(
    private readonly rig: Rig,
    private readonly column: Column,
  ) {
    this.routes.set(column, this.name);
  }

  /** With new Services, so that no sidecar remembers an earlier event. A `third` route shares its events. */
  static async of(
    rig: Rig,
    app: string,
    asking: RouteOptions,
    column: Column = "filter",
    third?: RouteOptions & { column: Column },
  ): Promise<Pair> {
    const pair = new Pair(rig, column);
    if (third) pair.routes.set(third.column, `third${pairs}`);
    const extras = [{}, asking, third];
    const routes = [...pair.routes.values()].map(
      (name, index) => [name, merged({ spec: { selector: { app } } }, extras[index])] as const,
    );
    await rig.routes.clear();
    await rig.routes.put(Object.fromEntries(routes));
    return pair;
  }

  /** Counts and records the requests that are sent, and those that fail, while `event` runs. */
  async during(title: string, options: LoadOptions, event: () => Promise<unknown>): Promise<Compared> {
    const loads = [...this.routes].map(([column, name]) => ({
      column,
      ...startLoad({ durationMs: 600_000, resends: true, ...options, host: hostOf(name) }),
    }));
    await event().finally(() => Promise.all(loads.map(({ stop }) => stop())));
    for (const { column, samples } of loads) {
      this.rig.results.record(`${title}: sent`, column, samples.length);
      this.rig.results.record(`${title}: failed`, column, failures(samples).length);
    }
    const byColumn = new Map(loads.map(({ column, samples }) => [column, samples]));
    const [stock = [], samples = []] = [byColumn.get("stock"), byColumn.get(this.column)];
    return { stock: failures(stock).length, near: failures(samples).length, samples, byColumn };
  }
}
