import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { networkInterfaces } from "node:os";
import {
  backend,
  CHECKOUT,
  eventually,
  readyPods,
  run,
  send,
  startCluster,
  type Cluster,
} from "./harness/index.js";
import { listNamespaces, processesIn } from "./harness/namespaces.js";
import { Site, SLOTS } from "./harness/site.js";

function isAlive(pid: number): boolean {
  try {
    return !/^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, "utf8"));
  } catch {
    return false;
  }
}

function inProcessNamespace(namespace: string): string[] {
  return readdirSync("/proc").filter((pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/pid`) === namespace && isAlive(Number(pid));
    } catch {
      return false;
    }
  });
}

const namespacesOf = (site: Site) => listNamespaces().filter((name) => name.startsWith(`${site.name}-`));

const clusters: Cluster[] = [];
afterAll(() => Promise.all(clusters.map((cluster) => cluster.stop())));

test("stopping one of two clusters leaves nothing of it, and all of the other", async () => {
  const [first, second] = await Promise.all([startCluster(), startCluster()]);
  clusters.push(first, second);
  for (const { api } of clusters) await api.apply(backend("Pod", "default/web"));
  await readyPods(first, "default/web");
  const [survivor] = await readyPods(second, "default/web");
  await first.runIn("n1", ["sh", "-c", "setsid sleep 600 >/dev/null 2>&1 &"]);
  const pids = (await Promise.all(namespacesOf(first.site).map(processesIn))).flat();
  // The control plane, the kube-proxies, the container with its parent, and the stray.
  expect(pids).toHaveLength(4 + 4 + 2 + 1);

  await first.stop();

  expect(pids.filter(isAlive)).toEqual([]);
  expect(namespacesOf(first.site)).toEqual([]);
  expect(existsSync(first.site.folder)).toBe(false);
  expect(readFileSync("/proc/self/mounts", "utf8")).not.toContain(`${first.site.name}-`);
  expect(networkInterfaces()).not.toHaveProperty(first.site.link);
  expect(await send({ url: `http://${survivor.address}:8080` })).toMatchObject({ status: 200 });
});

test("the next cluster sweeps up after an owner that died", async () => {
  const deadOwner = (await run(["sh", "-c", "echo $$"])).stdout.trim();
  const namespace = `nh${deadOwner}-90-hub`;
  await (await Site.claim()).release();
  await run(["ip", "netns", "add", namespace]);
  expect(listNamespaces()).toContain(namespace);
  symlinkSync(deadOwner, `${SLOTS}/90`);

  await (await Site.claim()).release();

  expect(listNamespaces()).not.toContain(namespace);
});

test.each(["SIGINT", "SIGTERM", "SIGKILL"] as const)(
  "%s to the runner ends everything in its sandbox",
  async (signal) => {
    const script =
      "ip netns add stray; setsid ip netns exec stray sleep 600 & readlink /proc/self/ns/pid; wait";
    const runner = spawn(`${CHECKOUT}/test/cluster/sandbox.sh`, ["sh", "-c", script], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    const namespace = String(await once(runner.stdout, "data")).trim();
    const before = inProcessNamespace(namespace);

    runner.kill(signal);

    expect(before.length).toBeGreaterThanOrEqual(3);
    await eventually(() => expect(inProcessNamespace(namespace)).toEqual([]));
    expect(listNamespaces()).not.toContain("stray");
  },
);
