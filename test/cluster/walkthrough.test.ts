// Runs docs/walkthrough.md line by line, and then the README's commands.
import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expectShown, stepsIn, type Step } from "../support/transcript.js";
import {
  CHECKOUT,
  eventually,
  failures,
  landedOn,
  load,
  readyPods,
  startCluster,
  startTraefik,
  type Cluster,
} from "./harness/index.js";
import { oneInEachZone } from "./harness/load-cap.js";
import { NEARHOP_MAIN } from "./harness/paths.js";
import { startPrometheus } from "./harness/prometheus.js";
import { TRAEFIK_METRICS } from "./harness/traefik.js";

const NODES = ["n1", "n3", "n4"];
const WALKTHROUGH = stepsIn(join(CHECKOUT, "docs/walkthrough.md"));

let cluster: Cluster;
let checkout: string;

beforeAll(async () => {
  cluster = await startCluster();
  // One node a zone, so that the page's figures do not depend on the scheduler.
  await cluster.kubectl(["cordon", "n2"]);
  await startTraefik(cluster, {
    key: "traefik/traefik",
    labels: { "app.kubernetes.io/name": "traefik" },
    classes: ["traefik"],
    replicas: 3,
    isThrottled: true,
    args: TRAEFIK_METRICS,
    spec: { topologySpreadConstraints: oneInEachZone({ app: "traefik" }) },
  });
  // All pods at once, to save time.
  await cluster.api.patch("Deployment", "traefik/traefik", {
    spec: { strategy: { rollingUpdate: { maxSurge: 3 } } },
  });
  checkout = join(cluster.site.folder, "checkout");
  for (const part of ["examples", "manifests"])
    cpSync(join(CHECKOUT, part), join(checkout, part), { recursive: true });
  mkdirSync(join(checkout, "bin"));
  symlinkSync(NEARHOP_MAIN, join(checkout, "bin/nearhop"));
});
afterAll(() => cluster?.stop());

/** In one shell's place: these lines are replayed before each command. */
const state: string[] = [];

async function follow(steps: Step[], after?: (step: Step) => Promise<void>): Promise<void> {
  for (const step of steps) {
    const attempt = async () => {
      // The page asks the reader to keep requests coming.
      if (step.command.includes("--prometheus")) await landings();
      const script = ["set -e", `cd ${checkout}`, "PATH=$PWD/bin:$PATH", ...state, step.command].join("\n");
      const { code, stdout } = await cluster.run(["bash", "-c", `exec 2>&1\n${script}`]);
      expectShown(step, stdout);
      // 2 means findings, so the page must then show them, or save them.
      const mayFind = step.command.startsWith("nearhop") && step.shown !== undefined;
      if (code !== 0 && !(mayFind && code === 2)) throw new Error(`${step.command}: ${code}\n${stdout}`);
    };
    // A reader is slower than Traefik and the EndpointSlice controller. What only reads may be tried again.
    await (/^nearhop (?:audit|trace|status)/.test(step.command) ? eventually(attempt) : attempt());
    if (/^\w+=/.test(step.command)) state.push(step.command);
    await after?.(step);
  }
}

/** For each Traefik pod, the nodes that answer its requests. None may fail. */
async function landings(backends = 6): Promise<unknown[][]> {
  const pods = await readyPods(cluster, "shop/web", backends);
  const nodeOf = new Map(pods.map(({ name, node }) => [name, node]));
  const controllers = await readyPods(cluster, "traefik/traefik", 3);
  const sent = await Promise.all(
    controllers.map(({ address }) => load({ url: `http://${address}:8000`, host: "web.example.com" })),
  );
  expect(failures(sent.flat())).toEqual([]);
  return sent.map((samples) => [...new Set(landedOn(samples, "pod").map((pod) => nodeOf.get(pod)))].sort());
}

/** The reader's own Prometheus. It scrapes the sidecar of the pod at which the page aims. */
async function scrapeSidecar(): Promise<void> {
  const { stdout } = await cluster.run(["bash", "-c", [...state, "printf %s $ip"].join("\n")]);
  state.push(`PROMETHEUS=${await startPrometheus(cluster, { target: `${stdout}:10781` })}`);
}

test("the walk-through prints what it shows, keeps real requests in their zone, and spares them the sick pod", async () => {
  const own = NODES.map((node) => [node]);
  const measured: string[] = [];

  await follow(WALKTHROUGH, async ({ command }) => {
    if (command.includes("--write")) {
      await eventually(async () => expect(await landings()).toEqual([NODES, NODES, NODES]));
      measured.push("before");
    } else if (command.startsWith("ip=")) {
      await eventually(async () => expect(await landings()).toEqual(own));
      await scrapeSidecar();
      measured.push("after");
    } else if (command.startsWith("nearhop trace") && measured.at(-1) === "sick pod added") {
      await landings(7);
      measured.push("sick pod left");
    } else if (command.includes("deployment/sick")) {
      measured.push("sick pod added");
    }
  });

  expect(measured).toEqual(["before", "after", "sick pod added", "sick pod left"]);
  const base = (root: string) => readFileSync(join(root, "examples/shop/base/web.yaml"), "utf8");
  expect(base(checkout)).toBe(base(CHECKOUT));
});

test("the README's audit prints what it shows, and its commands for a cluster are the walk-through's", async () => {
  const steps = stepsIn(join(CHECKOUT, "README.md"));
  const audits = steps.filter(({ command }) => command.startsWith("nearhop audit"));
  // test/packaging installs the package.
  const others = steps.filter((step) => !audits.includes(step) && !step.command.startsWith("npm "));

  await follow(audits);

  expect([audits.length, others.length]).toEqual([1, 2]);
  for (const { command } of others) expect(WALKTHROUGH.map((step) => step.command)).toContain(command);
});
