// What goes wrong with a lone near pod, for nearhop and its peer alike. The controller is on n1, and each app has four pods.
import {
  backend,
  breakBackend,
  deletePod,
  dropPacketsTo,
  eventually,
  landedOn,
  readyPods,
  sleep,
  type LoadOptions,
  type Undo,
} from "../../cluster/harness/index.js";
import type { Sample } from "../../cluster/programs/load.js";
import { NAMESPACE } from "../rig/backends.js";
import type { Compared, Pair } from "../rig/pair.js";
import type { Rig } from "../rig/rig.js";

export const PER_SECOND = 40;
const FAULT_SECONDS = 30;
const WARM_MS = 2000;
const RECOVERY_MS = 16_000;
const LATE = "late";

export const CALM = [
  { title: "Nothing is wrong", path: "/" },
  { title: "2% of requests fail on every pod", path: "/?flaky=50" },
];

export async function lasting(fault: () => Promise<Undo>): Promise<void> {
  await sleep(WARM_MS);
  const undo = await fault();
  await sleep(FAULT_SECONDS * 1000);
  await undo();
}

/** Of all that were sent, those that the near pod answered, with an error or not. */
export function shareNear(samples: Sample[]): number {
  return samples.filter(({ node }) => node === "n1").length / samples.length;
}

export class NearFaults {
  /** `pairOn` makes the routes that are compared. */
  constructor(
    private readonly rig: Rig,
    private readonly app: string,
    private readonly pairOn: (app: string) => Promise<Pair>,
  ) {}

  /** Gives an app one pod on n1 and three in another zone. With `listensAfterMs`, the one is ready before it listens. */
  async deploy(app = this.app, listensAfterMs?: number): Promise<void> {
    const container = listensAfterMs ? { readinessProbe: undefined } : {};
    const near = backend("Deployment", `${NAMESPACE}/${app}`, { node: "n1", container });
    const env = near.kind === "Deployment" ? near.spec?.template.spec?.containers[0]?.env : [];
    env?.push({ name: "LISTEN_AFTER_MS", value: String(listensAfterMs ?? 0) });
    const far = backend("Deployment", `${NAMESPACE}/${app}-far`, { app, node: "n3", replicas: 3 });
    await this.rig.cluster.api.applyAll([near, far]);
    await this.nearPod(app);
  }

  async nearPod(app = this.app): Promise<string> {
    const pods = await readyPods(this.rig.cluster, `${NAMESPACE}/${app}`, 4);
    return pods.find(({ node }) => node === "n1")?.key ?? "";
  }

  async unanswered(how: "hangs" | "is silent"): Promise<Compared> {
    const [{ cluster }, pod] = [this.rig, await this.nearPod()];
    const fault = () => (how === "hangs" ? breakBackend(cluster, pod, "hang") : dropPacketsTo(cluster, pod));
    return this.during(await this.pairOn(this.app), `A lone near pod ${how}`, () => lasting(fault));
  }

  /** The requests go on for a while after it is well again. */
  async answers500(): Promise<Compared & { route: string }> {
    const [pair, pod] = [await this.pairOn(this.app), await this.nearPod()];
    const event = () =>
      lasting(() => breakBackend(this.rig.cluster, pod, "500")).then(() => sleep(RECOVERY_MS));
    return { ...(await this.during(pair, "A lone near pod answers 500", event)), route: pair.name };
  }

  async replacedByLateOne(): Promise<Compared> {
    const { cluster } = this.rig;
    await this.deploy(LATE, 1500);
    const pair = await this.pairOn(LATE);
    await this.landsNear(pair);
    const compared = await this.during(
      pair,
      "The near pod is replaced by one that listens late",
      async () => {
        await deletePod(cluster, await this.nearPod(LATE));
        await sleep(6000);
      },
    );
    for (const name of [LATE, `${LATE}-far`]) await cluster.api.delete("Deployment", `${NAMESPACE}/${name}`);
    return compared;
  }

  async calm({ title, path }: (typeof CALM)[number]): Promise<Compared> {
    return this.during(await this.pairOn(this.app), title, () => sleep(8000), { path, perSecond: 100 });
  }

  async landsNear({ name }: Pair): Promise<void> {
    await eventually(async () =>
      expect(landedOn(await this.rig.send(name, { requests: 20 }))).toEqual(["n1"]),
    );
  }

  async during(
    pair: Pair,
    title: string,
    event: () => Promise<unknown>,
    load?: Partial<LoadOptions>,
  ): Promise<Compared> {
    const compared = await pair.during(
      title,
      { url: await this.rig.url(), perSecond: PER_SECOND, ...load },
      event,
    );
    for (const [column, samples] of compared.byColumn)
      this.rig.results.record(`${title}: % that stays near`, column, Math.round(shareNear(samples) * 100));
    return compared;
  }
}
