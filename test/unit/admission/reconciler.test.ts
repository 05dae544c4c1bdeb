import { afterEach, beforeEach, expect, jest, test } from "@jest/globals";
import { pino } from "pino";
import { Metrics } from "../../../admission/metrics.js";
import { Reconciler, type ReconciledCluster } from "../../../admission/reconciler/reconciler.js";
import { ObjectCache } from "../../../kube/cache.js";
import type { EventSubject, EventText } from "../../../kube/writes.js";
import type { KnownObject } from "../../../routing/objects/kinds.js";
import type { StringMap } from "../../../routing/objects/objects.js";
import type { Ingress } from "../../../routing/routes/ingress.js";
import { applyEdit, type Edit } from "../../../routing/plan/edits.js";
import { install, INSTALLS } from "../routing/installs.js";
import { MARK, nearService, OPTIONS, POLICY } from "../routing/planning.js";
import { MemoryClient, refusal } from "../support/memory-client.js";
import { ingress } from "../support/objects.js";

const SWITCH = INSTALLS["ingress-nginx"].key;
const SETTLE_MS = 50;
const RESYNC_MS = 600_000;

interface Patch {
  metadata: { resourceVersion: string; annotations: Edit["annotations"] };
}

beforeEach(() => void jest.useFakeTimers());
afterEach(() => void jest.useRealTimers());

const pass = (ms: number) => jest.advanceTimersByTimeAsync(ms);

const route = (name: string, annotations?: StringMap) =>
  ingress({ name, annotations, backends: [`${name}:80`], resourceVersion: "1" });
const app = (name: string) => [route(name), nearService({ name })];

/** A cluster whose watch delivers each patch at once. */
class MemoryCluster implements ReconciledCluster {
  readonly cache: ObjectCache;
  readonly elector = { isLeader: true };
  readonly client = new MemoryClient((_method, path, body) => this.patch(path, body as Patch));
  readonly patches: { name: string; at: number; body: Patch }[] = [];
  readonly events: (EventSubject & EventText)[] = [];
  readonly errors: { msg: string; err: { message: string } }[] = [];
  readonly metrics = new Metrics();
  readonly reconciler: Reconciler;
  planOptions = OPTIONS;
  isPaused = false;
  /** Runs ahead of each patch, and may fail it. */
  beforePatch?: (name: string) => void;
  notify = (): void => undefined;

  constructor(objects: KnownObject[]) {
    this.cache = new ObjectCache([...install("ingress-nginx"), ...objects]);
    const log = pino({ level: "error" }, { write: (line) => this.errors.push(JSON.parse(line)) });
    this.reconciler = new Reconciler(this, this.metrics, log);
    this.notify();
  }

  get mayWrite(): boolean {
    return this.elector.isLeader && !this.isPaused;
  }

  get switched(): string[] {
    return [...this.cache.list("Ingress")].flatMap(({ metadata }) =>
      metadata.annotations?.[SWITCH] ? [metadata.name] : [],
    );
  }

  onStateChange(listener: () => void): void {
    this.notify = listener;
  }

  recordEvent(subject: EventSubject, text: EventText): void {
    this.events.push({ ...subject, ...text });
  }

  annotate(name: string, annotations: Edit["annotations"]): Ingress {
    const edited = applyEdit(this.stored(name), { annotations, spec: {} });
    edited.metadata.resourceVersion = String(Number(edited.metadata.resourceVersion) + 1);
    this.cache.put(edited);
    return edited;
  }

  /** Makes every plan throw that looks at this Service's endpoints, until the result is called. */
  breakPlanning(service: string): () => void {
    const slicesOf = this.cache.slicesOf.bind(this.cache);
    const spy = jest.spyOn(this.cache, "slicesOf").mockImplementation((namespace, name) => {
      if (name === service) throw new Error(`cannot plan ${name}`);
      return slicesOf(namespace, name);
    });
    return () => spy.mockRestore();
  }

  stored(name: string): Ingress {
    const object = this.cache.get("Ingress", "shop", name);
    if (!object) throw refusal(404);
    return object;
  }

  private patch(path: string, body: Patch): Ingress {
    const name = path.replace("/apis/networking.k8s.io/v1/namespaces/shop/ingresses/", "");
    this.patches.push({ name, at: performance.now(), body });
    this.beforePatch?.(name);
    if (body.metadata.resourceVersion !== this.stored(name).metadata.resourceVersion) throw refusal(409);
    return this.annotate(name, body.metadata.annotations);
  }
}

function forbidden(): never {
  throw refusal(403);
}

/** Whole seconds between one patch and the next. */
function waits({ patches }: MemoryCluster): number[] {
  return patches.slice(1).map(({ at }, index) => Math.round((at - patches[index]!.at) / 1000));
}

test("it makes the plan's edit once, guarded by the planned version, and reports it", async () => {
  const cluster = new MemoryCluster(app("web"));
  await pass(2 * RESYNC_MS);

  const annotations = { [SWITCH]: "true", [MARK]: expect.stringContaining(SWITCH) };
  expect(cluster.patches.map(({ body }) => body)).toEqual([
    { metadata: { resourceVersion: "1", annotations } },
  ]);
  expect(cluster.events).toMatchObject([
    { kind: "Ingress", namespace: "shop", name: "web", reason: "Switched" },
  ]);
  expect((await cluster.metrics.edits.get()).values).toEqual([
    { labels: { by: "reconciler", reason: "switch" }, value: 1 },
  ]);
  expect([...cluster.reconciler.routesByVerdict()].filter(([, count]) => count > 0)).toEqual([
    ["honoured", 1],
  ]);
});

test("a withdrawal is written before the other edits of its batch", async () => {
  const cluster = new MemoryCluster(app("m"));
  await pass(1_000);
  for (const object of app("a")) cluster.cache.put(object);
  cluster.annotate("m", { [POLICY]: "never" });
  for (const object of app("z")) cluster.cache.put(object);
  await pass(SETTLE_MS);

  expect(cluster.events.slice(1).map(({ reason, name }) => `${reason} ${name}`)).toEqual([
    "Withdrawn m",
    "Switched a",
    "Switched z",
  ]);
  expect(cluster.stored("m").metadata.annotations).toEqual({ [POLICY]: "never" });
});

test("a withdrawal does not wait for the rest of a long plan", async () => {
  const cluster = new MemoryCluster(Array.from({ length: 120 }, (_, index) => app(`app-${index}`)).flat());
  cluster.beforePatch = () =>
    cluster.patches.length === 10 && cluster.annotate(cluster.patches[0]!.name, { [POLICY]: "never" });
  await pass(1_000);

  expect(cluster.events.findIndex(({ reason }) => reason === "Withdrawn")).toBe(50);
  expect(cluster.switched).toHaveLength(119);
});

test("a refused patch is retried after waits that double up to 5 min, whatever changes meanwhile", async () => {
  const cluster = new MemoryCluster(app("web"));
  cluster.beforePatch = () => cluster.patches.length <= 11 && forbidden();
  await pass(500);
  cluster.annotate("web", { team: "red" });
  await pass(2 * RESYNC_MS);

  expect(waits(cluster)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
  expect(cluster.switched).toEqual(["web"]);
  expect(cluster.events).toHaveLength(1);
  expect((await cluster.metrics.writeErrors.get()).values).toMatchObject([{ value: 11 }]);
});

test("a patch that succeeds starts the waits anew", async () => {
  const cluster = new MemoryCluster(app("web"));
  cluster.beforePatch = () => cluster.patches.length !== 4 && forbidden();
  await pass(10_000);
  cluster.annotate("web", { [POLICY]: "never" });
  await pass(3_500);

  expect(waits(cluster).slice(-2)).toEqual([1, 2]);
});

test("a refused patch holds no other object back, and is dropped with its object", async () => {
  const cluster = new MemoryCluster([...app("a"), ...app("b")]);
  cluster.beforePatch = (name) => name === "a" && forbidden();
  await pass(SETTLE_MS);
  expect(cluster.switched).toEqual(["b"]);

  cluster.cache.remove("Ingress", "shop", "a");
  cluster.beforePatch = undefined;
  cluster.cache.put(route("a"));
  await pass(2 * SETTLE_MS);
  expect(cluster.switched).toEqual(["b", "a"]);
});

test.each<{ rule: string; change: StringMap; versions: string[]; value: string }>([
  { rule: "its owner's value is kept", change: { [SWITCH]: "false" }, versions: ["1"], value: "false" },
  { rule: "its new version is edited", change: { team: "red" }, versions: ["1", "2"], value: "true" },
])("after a conflict, $rule", async ({ change, versions, value }) => {
  const cluster = new MemoryCluster(app("web"));
  cluster.beforePatch = () => cluster.patches.length === 1 && cluster.annotate("web", change);
  await pass(2 * SETTLE_MS);

  expect(cluster.patches.map(({ body }) => body.metadata.resourceVersion)).toEqual(versions);
  expect(cluster.stored("web").metadata.annotations).toMatchObject({ ...change, [SWITCH]: value });
  expect(cluster.events).toHaveLength(versions.length - 1);
  expect((await cluster.metrics.writeErrors.get()).values).toMatchObject([{ value: 0 }]);
});

test("a batch whose planning throws is logged and retried with backoff", async () => {
  const cluster = new MemoryCluster(app("web"));
  const mend = cluster.breakPlanning("web");
  await pass(7_500);
  // At 0, 1, 3 and 7 s.
  expect(cluster.errors.map(({ err }) => err.message)).toEqual(Array(4).fill("cannot plan web"));

  mend();
  await pass(7_000);
  expect(cluster.switched).toEqual([]);
  await pass(1_000);
  expect(cluster.switched).toEqual(["web"]);
});

test("an object that cannot be planned holds the rest of its batch back for one retry only", async () => {
  const cluster = new MemoryCluster(["a", "bad", "z"].flatMap(app));
  cluster.breakPlanning("bad");
  await pass(500);
  expect(cluster.switched).toEqual([]);

  await pass(1_000);
  expect(cluster.switched).toEqual(["a", "z"]);
});

test("a change to an object that could not be planned is planned at once, and starts the waits anew", async () => {
  const cluster = new MemoryCluster(app("web"));
  const mend = cluster.breakPlanning("web");
  await pass(70_000);
  mend();
  cluster.annotate("web", { team: "red" });
  await pass(SETTLE_MS);
  expect(cluster.switched).toEqual(["web"]);

  const mendAgain = cluster.breakPlanning("web");
  cluster.annotate("web", { [POLICY]: "never" });
  await pass(500);
  expect(cluster.switched).toEqual(["web"]);
  mendAgain();
  await pass(1_000);
  expect(cluster.switched).toEqual([]);
});

test("each resync mends what no change announced", async () => {
  const cluster = new MemoryCluster(app("web"));
  // A conflict that no new version follows.
  cluster.beforePatch = () => {
    if (cluster.patches.length <= 2) throw refusal(409);
  };
  await pass(2 * RESYNC_MS + SETTLE_MS);

  expect(waits(cluster)).toEqual([600, 600]);
  expect(cluster.switched).toEqual(["web"]);
});

test.each<[string, (cluster: MemoryCluster, isHeld: boolean) => void]>([
  ["is paused", (cluster, isHeld) => (cluster.isPaused = isHeld)],
  ["does not lead", (cluster, isHeld) => (cluster.elector.isLeader = !isHeld)],
])(
  "a replica that %s stops in mid-batch, writes nothing, and catches up afterwards",
  async (_state, hold) => {
    const cluster = new MemoryCluster([...app("a"), ...app("b")]);
    cluster.beforePatch = () => cluster.patches.length === 1 && hold(cluster, true);
    await pass(1_000);
    for (const object of app("c")) cluster.cache.put(object);
    await pass(2 * RESYNC_MS);
    expect(cluster.patches.map(({ name }) => name)).toEqual(["a"]);

    hold(cluster, false);
    cluster.notify();
    await pass(SETTLE_MS);
    expect(cluster.switched).toEqual(["a", "b", "c"]);
  },
);

test("only the leader counts routes, and a deleted one is not counted", async () => {
  const cluster = new MemoryCluster([...app("a"), ...app("b")]);
  await pass(1_000);
  cluster.cache.remove("Ingress", "shop", "a");
  expect(cluster.reconciler.routesByVerdict().get("honoured")).toBe(1);

  cluster.elector.isLeader = false;
  expect(cluster.reconciler.routesByVerdict().size).toBe(0);
});

test("a stop leaves no retry or resync behind", async () => {
  const cluster = new MemoryCluster([...app("bad"), ...app("refused")]);
  cluster.breakPlanning("bad");
  cluster.beforePatch = forbidden;
  await pass(1_500);
  await cluster.reconciler.stop();
  cluster.annotate("refused", { team: "red" });

  expect(cluster.patches).toHaveLength(1);
  expect(jest.getTimerCount()).toBe(0);
});
