// Installs the last release, and follows docs/production.md to this one and back, under load.
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { VERSION } from "../../util/version.js";
import { stepsIn } from "../support/transcript.js";
import { earlierBuild } from "./harness/earlier-build.js";
import { helm, repeatedly } from "./harness/helm.js";
import {
  backend,
  CHECKOUT,
  editablesIn,
  eventually,
  failures,
  isReady,
  keyedService,
  landedOn,
  load,
  localService,
  MANAGED,
  NGINX_SWITCH,
  nginxIngress,
  readyPods,
  startCluster,
  startLoad,
  startTraefik,
  traefikIngress,
  webhooksInEffect,
  type Cluster,
  type LoadOptions,
} from "./harness/index.js";
import { NEARHOP_MAIN } from "./harness/paths.js";
import { statusOf } from "./harness/status.js";

const OLD = { commit: "2ab48cd", version: "0.1.0" };
const REPOSITORY = "registry.example.com/nearhop";
const FILTERED = "traefik/traefik";

// test/packaging builds the image.
const COMMANDS = ["Upgrade", "Roll back"]
  .flatMap((heading) => stepsIn(join(CHECKOUT, "docs/production.md"), heading))
  .map(({ command }) => command)
  .filter((command) => !command.startsWith("docker "));
const isPinned = (command: string) => command.includes("--set image.");
const ROLLBACK_AT = COMMANDS.findIndex((command) => command.startsWith("helm rollback"));
const UPGRADE = COMMANDS.slice(0, ROLLBACK_AT).filter((command) => !isPinned(command));
const ROLLBACK = COMMANDS.slice(ROLLBACK_AT);

let cluster: Cluster;
let oldChart: string;
/** One route through the filter, and one with the switch. Both controllers run on n1. */
let routes: LoadOptions[];

beforeAll(async () => {
  const build = earlierBuild(OLD.commit);
  oldChart = join(build, "manifests/chart");
  cluster = await startCluster({ nearhopBuilds: { [OLD.version]: build } });
  mkdirSync(join(cluster.site.folder, "bin"));
  symlinkSync(NEARHOP_MAIN, join(cluster.site.folder, "bin/nearhop"));

  await cluster.createNamespace("shop");
  await cluster.createNamespace("nearhop", { restricted: true });
  await cluster.api.apply(backend("DaemonSet", "shop/web"));
  const values = [`--set=image.repository=${REPOSITORY}`, `--set=sidecar.serviceAccounts={${FILTERED}}`];
  const [[plain]] = await Promise.all([
    startTraefik(cluster, { key: "plain/traefik", node: "n1", classes: ["nginx"] }),
    helm(cluster, ["install", "nearhop", oldChart, "--wait", ...values]),
    readyPods(cluster, "shop/web", 4),
  ]);
  await webhooksInEffect(cluster);
  await eventually(async () => {
    const { spec } = await cluster.api.create(keyedService("shop/dry"), { dryRun: true });
    expect(spec?.trafficDistribution).toBeDefined();
  });

  routes = [
    { url: await startFilteredController(), host: "filtered.test" },
    { url: plain.url, host: "switched.test" },
  ];
  await cluster.api.applyAll([keyedService("shop/switched"), nginxIngress("shop/switched")]);
  await eventually(expectNear);
});
afterAll(() => cluster?.stop());

/** Returns a URL that outlasts its pods. */
async function startFilteredController(): Promise<string> {
  const httpGet = { port: "web", httpHeaders: [{ name: "Host", value: "filtered.test" }] };
  await Promise.all([
    startTraefik(cluster, {
      key: FILTERED,
      node: "n1",
      classes: ["traefik"],
      labels: { "nearhop.dev/sidecar": "filter" },
      // Traefik answers /ping before it has routes, and stops before kube-proxy has dropped it. Either would fail
      // requests in a restart, with or without nearhop.
      container: {
        readinessProbe: { httpGet, periodSeconds: 2, timeoutSeconds: 2 },
        lifecycle: { preStop: { sleep: { seconds: 4 } } },
      },
    }),
    // Only once the server sees the sidecar, or it would set the switch here too.
    eventually(async () => expect(await cluster.api.list("Pod", "traefik")).toHaveLength(1)).then(() =>
      cluster.api.applyAll([localService("shop/filtered"), traefikIngress("shop/filtered")]),
    ),
  ]);
  const { spec } = await cluster.api.patch("Service", FILTERED, { spec: { type: "NodePort" } });
  return `http://${cluster.network.node("n1").address}:${spec?.ports?.[0]?.nodePort}`;
}

async function expectNear(): Promise<void> {
  for (const route of routes) expect(landedOn(await load({ ...route, requests: 40 }))).toEqual(["n1"]);
}

/** Runs a line of the page in the checkout, and returns its output. Throws if it fails. */
async function shell(command: string): Promise<string> {
  const script = `cd "$1" && PATH="$2/bin:$PATH" && ${command}`;
  const { code, stdout, stderr } = await cluster.run([
    "bash",
    "-c",
    script,
    "-",
    CHECKOUT,
    cluster.site.folder,
  ]);
  if (code !== 0) throw new Error(`${command} exited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** The server has changed its image, and the sidecar has not. */
async function expectRestartAsked(): Promise<void> {
  const { code, faults } = await statusOf(cluster);
  expect({ code, failed: Object.keys(faults) }).toEqual({
    code: 2,
    failed: expect.arrayContaining([`sidecar/Deployment/${FILTERED}`]),
  });
}

async function follow(commands: string[]): Promise<void> {
  expect(commands.at(-1)).toBe("nearhop status");
  for (const command of commands) {
    if (command.includes("rollout restart")) await expectRestartAsked();
    // A reader is slower than a new sidecar's first read of the cluster.
    await (command === "nearhop status" ? eventually(() => shell(command)) : shell(command));
  }
}

/** What nearhop has stored. */
async function stored() {
  const { metadata, data } = await cluster.api.get("Secret", "nearhop/nearhop-ca");
  const marks = Object.entries(await editablesIn(cluster, "shop")).flatMap(([name, object]) => {
    const mark = object.metadata?.annotations?.[MANAGED];
    return mark ? [[name, mark] as const] : [];
  });
  return { ca: { uid: metadata?.uid, data }, marks: Object.fromEntries(marks) };
}

/** What the container `nearhop` says that it is, in each ready pod of a namespace. */
async function versionsIn(namespace: string): Promise<string[]> {
  const pods = (await cluster.api.list("Pod", namespace)).filter(isReady);
  const results = await Promise.all(
    pods.map(({ metadata }) =>
      cluster.kubelet.exec(`${namespace}/${metadata?.name}`, ["nearhop", "--version"], {
        container: "nearhop",
      }),
    ),
  );
  return results.map(({ stdout }) => stdout.trim());
}

/** Sends requests and writes while `change` runs, and checks that it leads to `version` and harms nothing. */
async function expectHarmless(version: string, change: () => Promise<void>): Promise<void> {
  const before = await stored();
  expect(Object.keys(before.marks).sort()).toEqual(["Ingress switched", "Service switched"]);
  // A connection each, since a stopping Traefik may close an idle one just as it is used.
  const loads = routes.map((route) =>
    startLoad({ ...route, perSecond: 20, keepAlive: false, timeoutMs: 5000, durationMs: 120_000 }),
  );
  const stopWriting = repeatedly(async (round) => {
    const annotations = { round: String(round) };
    const { metadata } = await cluster.api.apply(nginxIngress("shop/switched", { annotations }));
    expect(metadata.annotations).toMatchObject({
      [NGINX_SWITCH]: "true",
      [MANAGED]: before.marks["Ingress switched"],
    });
  }, 200);
  const stop = () => Promise.all([stopWriting(), ...loads.map((each) => each.stop())]);

  try {
    await change();
    // The controller's old pod has stopped, under load.
    await eventually(async () => expect(await cluster.api.list("Pod", "traefik")).toHaveLength(1));
  } finally {
    await stop();
  }

  const [writes, ...requests] = await stop();
  for (const sent of [writes, ...requests]) expect(sent.length).toBeGreaterThan(10);
  expect(writes.filter((outcome) => outcome instanceof Error)).toEqual([]);
  expect(failures(requests.flat())).toEqual([]);
  expect(await stored()).toEqual(before);
  expect(await Promise.all(["nearhop", "traefik"].map(versionsIn))).toEqual([[version, version], [version]]);
  await expectNear();
}

test("the upgrade fails no request and no write, and keeps the marks and the CA", async () => {
  await expectHarmless(VERSION, () => follow(UPGRADE));
});

test("so does the rollback", async () => {
  await expectHarmless(OLD.version, () => follow(ROLLBACK));
});

test("the commands for a pinned image replace the pin", async () => {
  const digest = "1".repeat(64);
  const [byTag, byDigest] = COMMANDS.filter(isPinned).map((command) => command.replace("DIGEST", digest));
  const pin = (value: string) =>
    helm(cluster, ["upgrade", "nearhop", oldChart, "--reuse-values", `--set=${value}`]);

  await pin(`image.tag=${OLD.version}`);
  expect(await shell(`${byTag} --dry-run=client`)).toContain(`image: "${REPOSITORY}:${VERSION}"`);

  await pin(`image.digest=sha256:${"0".repeat(64)}`);
  expect(await shell(`${byDigest} --dry-run=client`)).toContain(`image: "${REPOSITORY}@sha256:${digest}"`);
});
