// Reads what becomes of the controller's requests, for a sidecar that they do not pass through.
import { readFile } from "node:fs/promises";
import { get } from "node:http";
import { SocketAddress } from "node:net";
import { endianness } from "node:os";
import { pipeline } from "node:stream/promises";
import type { Logger } from "pino";
import split from "split2";
import { requestCountersOf, type RequestCounters } from "../../routing/controllers/counters.js";
import { backendsOf, isRouteObject, ROUTE_KINDS } from "../../routing/routes/index.js";
import { getOrAdd } from "../../util/collections.js";
import { detailOf } from "../../util/errors.js";
import { answerTo } from "../../util/net.js";
import { keyOfTarget } from "../../util/prober.js";
import type { SidecarState } from "../state.js";
import { FORMATS, traefikKeysOf, type CounterFormat, type Series } from "./formats.js";
import type { HealthTracker, Reading } from "./tracker.js";

const SHORTEST_REST_MS = 500;
const LONGEST_REST_MS = 30_000;
/** With no Service to follow, a reading only tells whether there are counters. */
const IDLE_REST_MS = 2_000;
// A reading's time is mostly processor time, here and in the controller.
const REST_FACTOR = 30;
// A long page also leaves both with garbage to collect, which its time does not show.
const REST_PER_SERVICE_MS = 8;
// The quickest of the last few counts, since a busy node can hold any one up.
const TIMED_READINGS = 5;

export class OutcomeReader {
  /** Whether the controller's counters were read last time. Open connections are counted either way. */
  hasCounters?: boolean;
  private readonly source?: { spec: RequestCounters; counters: Counters };
  /** The Service behind each of Traefik's names. */
  private names?: Map<string, string>;
  /** The 0 outlasts the first readings, which a controller that is starting can hold up for seconds. */
  private durations = [0];

  constructor(
    private readonly sidecar: Pick<SidecarState, "context" | "informers">,
    private readonly health: HealthTracker,
    private readonly log: Logger,
  ) {
    const { view, pod } = sidecar.context;
    const spec = requestCountersOf(pod && view.discovery.processesIn(pod)[0]?.controller.id);
    this.source = spec && { spec, counters: new Counters(FORMATS[spec.format]) };
    sidecar.informers.cache.onChange((before, after) => {
      const object = after ?? before;
      if (object && (isRouteObject(object) || object.kind === "TraefikService")) this.names = undefined;
    });
  }

  start(restMs = SHORTEST_REST_MS): void {
    setTimeout(() => void this.read().then((nextMs) => this.start(nextMs)), restMs);
  }

  /** Resolves to the time until the next reading. */
  private async read(): Promise<number> {
    const { health } = this;
    const began = performance.now();
    const counted = await this.readCounters();
    if (health.followed.size === 0) return IDLE_REST_MS;
    const tellsOpen = this.hasCounters && this.source && FORMATS[this.source.spec.format].tellsOpen;
    const connections = tellsOpen ? undefined : await openConnections();
    for (const [service, { targets }] of health.followed) {
      const open = targets.reduce((sum, target) => sum + (connections?.get(keyOfTarget(target)) ?? 0), 0);
      health.note(service, { ended: 0, failed: 0, late: 0, open, ...counted?.get(service) });
    }
    this.durations = [...this.durations.slice(1 - TIMED_READINGS), performance.now() - began];
    const forWork = Math.min(...this.durations) * REST_FACTOR;
    const restMs = Math.max(forWork, health.followed.size * REST_PER_SERVICE_MS, SHORTEST_REST_MS);
    return Math.min(restMs, LONGEST_REST_MS);
  }

  private async readCounters(): Promise<Map<string, Counted> | undefined> {
    const { source, health } = this;
    const { view, pod } = this.sidecar.context;
    const settings = view.discovery.instancesIn(pod)[0]?.settings[0];
    const url = settings && source?.spec.urlFor(settings);
    try {
      if (!source || url === undefined) throw new Error("it keeps none that nearhop can read");
      const serviceOf = (key: string): string | undefined => {
        const service = source.spec.format === "traefik-requests" ? this.traefikNames().get(key) : key;
        return health.followed.has(service ?? "") ? service : undefined;
      };
      const counted = await source.counters.read(url, health.followed.keys(), serviceOf);
      if (!this.hasCounters) this.log.info({ url }, "reading the controller's counters");
      this.hasCounters = true;
      return counted;
    } catch (error) {
      if (this.hasCounters !== false)
        this.log.info({ cause: detailOf(error) }, "cannot read the controller's counters");
      this.hasCounters = false;
      return undefined;
    }
  }

  private traefikNames(): Map<string, string> {
    const { view } = this.sidecar.context;
    return (this.names ??= new Map(
      ROUTE_KINDS.flatMap((kind) => [...view.list(kind)]).flatMap((object) =>
        backendsOf(object, view).flatMap((backend) =>
          traefikKeysOf(object, backend).map(
            (name) => [name, `${backend.namespace}/${backend.service}`] as const,
          ),
        ),
      ),
    ));
  }
}

type Counted = Omit<Reading, "open" | "byAddress"> & {
  open?: number;
  byAddress?: Map<string, number>;
};

type Totals = Pick<Series, "ended" | "failed" | "late">;

const TIMEOUT_MS = 10_000;
const MAX_LINE_LENGTH = 2 ** 20;
const NONE: Totals = { ended: 0, failed: 0, late: 0 };

/** Turns a controller's running totals into what happened since the last reading. */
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
      const sum = getOrAdd(counted, service, () => ({ ...NONE }));
      add(sum, series, this.earlierTotalsOf(service, series));
    };
    // On a new connection, since a kept one would stay with the process that a reload has replaced.
    const answer = await answerTo(get(url, { agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) }));
    if (answer.statusCode !== 200) {
      answer.destroy();
      throw new Error(`${url} answers ${answer.statusCode ?? ""}`);
    }
    // A route's path may be a label, so one route can make a line of any length.
    const limits = { maxLength: MAX_LINE_LENGTH, skipOverflow: true };
    await pipeline(answer, split("\n", onLine, limits).resume());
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

// The far end of a connection that is established (01) or still being opened (02).
const OPEN = /^ *\d+: \S+ ([\dA-F]+:[\dA-F]{4}) 0[12] /gm;

/** The pod's open connections by `keyOfTarget`, from the kernel. A sidecar shares the controller's network namespace. */
export async function openConnections(): Promise<Map<string, number>> {
  // A kernel without IPv6 has no second table.
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "latin1").catch(() => "")),
  );
  const counts = new Map<string, number>();
  for (const [, end = ""] of tables.join("").matchAll(OPEN)) counts.set(end, (counts.get(end) ?? 0) + 1);
  return new Map(Array.from(counts, ([end, count]) => [keyOf(end), count]));
}

/** The kernel writes an address as 32-bit words, in the processor's byte order. */
function keyOf(end: string): string {
  const [words = "", port = ""] = end.split(":");
  const bytes = Buffer.from(words, "hex");
  if (endianness() === "LE") bytes.swap32();
  const groups = bytes.toString("hex").replace(/(.{4})(?=.)/g, "$1:");
  const address =
    bytes.length === 4 ? bytes.join(".") : new SocketAddress({ address: groups, family: "ipv6" }).address;
  return keyOfTarget({ address, port: Number.parseInt(port, 16) });
}
