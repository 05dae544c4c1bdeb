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
}

let pairs = 0;

export class Pair {
  readonly name = `asking${++pairs}`;
  private readonly stock = `plain${pairs}`;

  private constructor(
    private readonly rig: Rig,
    private readonly column: Column,
  ) {}

  /** With new Services, so that no sidecar remembers an earlier event. */
  static async of(rig: Rig, app: string, asking: RouteOptions, column: Column = "filter"): Promise<Pair> {
    const pair = new Pair(rig, column);
    const plain = { spec: { selector: { app } } };
    await rig.routes.clear();
    await rig.routes.put({ [pair.stock]: plain, [pair.name]: merged(plain, asking) });
    return pair;
  }

  /** Counts and records the requests that fail while `event` runs. */
  async during(title: string, options: LoadOptions, event: () => Promise<unknown>): Promise<Compared> {
    const start = (name: string) =>
      startLoad({ durationMs: 600_000, resends: true, ...options, host: hostOf(name) });
    const [stock, near] = [start(this.stock), start(this.name)];
    await event().finally(() => Promise.all([stock.stop(), near.stop()]));
    const compared = {
      stock: failures(stock.samples).length,
      near: failures(near.samples).length,
      samples: near.samples,
    };
    this.rig.results.record(`${title}: failed`, "stock", compared.stock);
    this.rig.results.record(`${title}: failed`, this.column, compared.near);
    return compared;
  }
}
