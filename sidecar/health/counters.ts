// Turns a controller's running totals into what happened since the last reading.
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { pipeline } from "node:stream/promises";
import split from "split2";
import { getOrAdd } from "../../util/collections.js";
import type { CounterFormat, Series } from "./formats.js";
import type { Reading } from "./keeper.js";

export type Counted = Omit<Reading, "open" | "byAddress"> & {
  open?: number;
  byAddress?: Map<string, number>;
};

type Totals = Pick<Series, "ended" | "failed" | "late">;

const TIMEOUT_MS = 10_000;
const MAX_LINE_LENGTH = 2 ** 20;
const NONE: Totals = { ended: 0, failed: 0, late: 0 };

export class Counters {
  /** By Service and series. A Service that is absent has had no reading to start from. */
  private last = new Map<string, Map<string, Totals>>();

  constructor(private readonly format: CounterFormat) {}

  /** `serviceOf` gives the Service for a series' key, if it is one of `services`. */
  async read(
    url: string,
    services: Iterable<string>,
    serviceOf: (key: string) => string | undefined,
  ): Promise<Map<string, Counted>> {
    const totals = new Map(Array.from(services, (service) => [service, new Map<string, Totals>()]));
    const counted = new Map<string, Counted>();
    const seriesIn = this.format.reader();
    const onLine = (line: string): undefined => {
      const series = seriesIn(line);
      const service = series?.key === undefined ? undefined : serviceOf(series.key);
      if (!series || service === undefined || !(series.ended >= 0)) return;
      const { id, ended, failed, late } = series;
      // A copy, since a slice of the page would keep all of it in memory.
      totals.get(service)?.set(Buffer.from(id).toString(), { ended, failed, late });
      add(
        getOrAdd(counted, service, () => ({ ...NONE })),
        series,
        this.earlierTotalsOf(service, series),
      );
    };
    // On a new connection, since a kept one would stay with the process that a reload has replaced.
    const request = get(url, { agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) }).on(
      "error",
      () => undefined,
    );
    const [answer] = (await once(request, "response")) as [IncomingMessage];
    if (answer.statusCode !== 200) {
      answer.destroy();
      throw new Error(`${url} answers ${answer.statusCode ?? ""}`);
    }
    await pipeline(answer, split("\n", onLine, { maxLength: MAX_LINE_LENGTH }).resume());
    this.last = totals;
    return counted;
  }

  private earlierTotalsOf(service: string, series: Series): Totals {
    const known = this.last.get(service);
    const earlier = known?.get(series.id) ?? (known && !this.format.hidesSeries ? NONE : series);
    // A reload starts HAProxy's totals afresh.
    return series.ended < earlier.ended ? NONE : earlier;
  }
}

function add(counted: Counted, series: Series, earlier: Totals): void {
  const { address, open } = series;
  for (const kind of ["ended", "failed", "late"] as const)
    counted[kind] += Math.max(0, series[kind] - earlier[kind]);
  if (open !== undefined) counted.open = (counted.open ?? 0) + open;
  if (address === undefined) return;
  counted.byAddress ??= new Map();
  counted.byAddress.set(address, (counted.byAddress.get(address) ?? 0) + series.ended - earlier.ended);
}
