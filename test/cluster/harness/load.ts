import { generate, send, type LoadOptions, type Sample } from "../programs/load.js";
import type { Cluster, Place } from "./cluster.js";
import { TEST_PROGRAMS } from "./paths.js";
import { eventually, type Patience } from "./wait.js";

export interface SteadyLoad {
  /** Grows while the load runs. */
  samples: Sample[];
  stop(): Promise<Sample[]>;
}

const bounded = (options: LoadOptions) => (options.durationMs ? options : { requests: 200, ...options });

/** Sends `requests` (default 200), or as many as fit in `durationMs`. */
export function load(options: LoadOptions): Promise<Sample[]> {
  return generate(bounded(options));
}

/** The same from a node or a pod, where ClusterIPs work. */
export async function loadFrom(cluster: Cluster, place: Place, options: LoadOptions): Promise<Sample[]> {
  const { code, stdout, stderr } = await cluster.runIn(
    place,
    [process.execPath, `${TEST_PROGRAMS}/load-main.js`],
    {
      stdin: JSON.stringify(bounded(options)),
      timeoutMs: (options.durationMs ?? 60_000) + 30_000,
    },
  );
  if (code !== 0) throw new Error(`The load generator exited with ${code}: ${stderr}`);
  return JSON.parse(stdout) as Sample[];
}

/** Keep-alive load, pausing 20 ms on each connection by default, until stopped or `durationMs` is over. */
export function startLoad(options: LoadOptions): SteadyLoad {
  const samples: Sample[] = [];
  const stopping = new AbortController();
  const done = generate({ pauseMs: 20, ...options }, samples, stopping.signal);
  return {
    samples,
    stop() {
      stopping.abort();
      return done;
    },
  };
}

/** Waits until a route answers 200. */
export async function waitForRoute(options: LoadOptions, patience?: Patience): Promise<void> {
  await eventually(async () => {
    const { status, body } = await send(options);
    if (status !== 200) throw new Error(`${options.host ?? options.url} answers ${status}: ${body}`);
  }, patience);
}

export function failures(samples: Sample[]): Sample[] {
  return samples.filter(({ status }) => status !== 200);
}

/** The fraction of all requests that each node or pod answered. Failures come under `failed`. */
export function shares(samples: Sample[], by: "node" | "pod" = "node"): Record<string, number> {
  const counts = new Map<string, number>();
  for (const sample of samples) {
    const key = sample.status === 200 ? (sample[by] ?? "unknown") : "failed";
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
  return Object.fromEntries([...counts].map(([key, count]) => [key, count / samples.length]));
}

/** The nodes or pods that answered, sorted, and `failed` if a request did. */
export function landedOn(samples: Sample[], by: "node" | "pod" = "node"): string[] {
  return Object.keys(shares(samples, by)).sort();
}

/** Times are in epoch milliseconds. */
export function sentBetween(samples: Sample[], from: number, to = Infinity): Sample[] {
  return samples.filter(({ at }) => at >= from && at < to);
}

/** Waits until 80 requests in a row, all sent after this call, land on exactly these nodes. */
export async function waitForLanding({ samples }: SteadyLoad, nodes: string[]): Promise<void> {
  const since = Date.now();
  await eventually(() => {
    const latest = sentBetween(samples, since).slice(-80);
    const landed = landedOn(latest).join();
    if (latest.length < 80 || landed !== nodes.join())
      throw new Error(`The last ${latest.length} requests landed on ${landed}, not on ${nodes.join()}.`);
  });
}
