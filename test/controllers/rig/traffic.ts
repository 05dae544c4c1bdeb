// Steady load on three routes to the same pods: `stock` asks for nothing, `near` for its node, and `sticky` too, with a cookie.
import { failures, send, startLoad, type SteadyLoad } from "../../cluster/harness/index.js";
import { eventually } from "../../cluster/harness/wait.js";
import type { Sample } from "../../cluster/programs/load.js";
import type { Extras } from "../data/controller.js";
import type { Rig } from "./rig.js";
import { hostOf, merged, SAME_NODE, type RouteOptions } from "./routes.js";

// Each has a Service of its own, or WebSockets would use up the pooled connections of the others.
const KINDS = [
  { kind: "usual", suffix: "", perSecond: 40 },
  { kind: "tls", suffix: "-tls", perSecond: 5 },
  { kind: "webSocket", suffix: "-ws", perSecond: 5 },
] as const;
const STICKY_PER_SECOND = 5;
const LONGEST_MS = 600_000;

export const PER_SECOND = KINDS.reduce((sum, { perSecond }) => sum + perSecond, 0);

export type Observed = Record<"stock" | "near" | "sticky", Sample[]>;

/** `extras` go on the `near` routes. */
export function trafficRoutes({ data }: Rig, extras?: Extras): Record<string, RouteOptions> {
  const own = { usual: {}, tls: { hasTls: true }, webSocket: data.webSockets };
  return Object.fromEntries([
    ...KINDS.flatMap(({ kind, suffix }) => [
      [`stock${suffix}`, merged(own[kind])],
      [`near${suffix}`, merged(own[kind], SAME_NODE, extras)],
    ]),
    ["sticky", merged(SAME_NODE, data.sticky)],
  ]);
}

/** The cookie that ties a client to the pod on `node`. */
export function cookieFor(url: string, name: string, node?: string): Promise<string> {
  return eventually(async () => {
    const { headers } = await send({ url, host: hostOf(name) });
    const cookie = headers["set-cookie"]?.[0]?.split(";")[0];
    if (!cookie || (node && headers["x-node"] !== node))
      throw new Error(`${name} gives no cookie for ${node ?? "a pod"}.`);
    return cookie;
  });
}

export class Traffic {
  private constructor(private readonly loads: Record<keyof Observed, SteadyLoad[]>) {}

  /** The sticky client is tied to the farthest pod. */
  static async start(rig: Rig): Promise<Traffic> {
    const entry = await rig.controller.entry();
    const cookie = await cookieFor(entry.usual, "sticky", "n4");
    // A controller closes its idle connections at each reload, on every route alike.
    const common = { durationMs: LONGEST_MS, resends: true };
    const allKinds = (name: string) =>
      KINDS.map(({ kind, suffix, perSecond }) =>
        startLoad({ url: entry[kind], host: hostOf(name + suffix), perSecond, ...common }),
      );
    const sticky = startLoad({
      url: entry.usual,
      host: hostOf("sticky"),
      headers: { cookie },
      perSecond: STICKY_PER_SECOND,
      ...common,
    });
    return new Traffic({ stock: allKinds("stock"), near: allKinds("near"), sticky: [sticky] });
  }

  /** Waits until every request of the last second to `near` was answered on `node`. */
  async landsOn(node: string): Promise<void> {
    const began = Date.now();
    await eventually(() => {
      const latest = this.loads.near
        .flatMap(({ samples }) => samples)
        .filter(({ at }) => at > Math.max(began, Date.now() - 1000));
      const stray = latest.find((each) => each.node !== node);
      if (stray || latest.length < PER_SECOND * 0.9)
        throw new Error(`Requests do not all land on ${node}: ${JSON.stringify(stray)}`);
    });
  }

  async stop(): Promise<Observed> {
    const collect = async (loads: SteadyLoad[]) =>
      (await Promise.all(loads.map((each) => each.stop()))).flat();
    const [stock, near, sticky] = await Promise.all([
      collect(this.loads.stock),
      collect(this.loads.near),
      collect(this.loads.sticky),
    ]);
    return { stock, near, sticky };
  }
}

/** Runs `event` under load. */
export async function underLoad(rig: Rig, event: (traffic: Traffic) => Promise<void>): Promise<Observed> {
  const traffic = await Traffic.start(rig);
  await event(traffic).catch(async (error: unknown) => {
    await traffic.stop();
    throw error;
  });
  return traffic.stop();
}

export const failed = (samples: Sample[]): number => failures(samples).length;

/** Seconds from `since` until the last of these requests was sent; 0 if there was none. */
export function lastAfter(since: number, samples: Sample[]): number {
  return Math.round(Math.max(0, ...samples.map(({ at }) => at - since)) / 100) / 10;
}
