import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
  existsSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { V1Container, V1Pod, V1PodSpec } from "@kubernetes/client-node";
import {
  deletePod,
  eventually,
  isReady,
  manifest,
  readyPods,
  startCluster,
  type Cluster,
} from "./harness/index.js";
import { output } from "./harness/process.js";

const ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

let cluster: Cluster;
const exportedImages = mkdtempSync(join(tmpdir(), "images-"));
beforeAll(async () => {
  cluster = await startCluster({ exportedImages });
});
afterAll(async () => {
  await cluster?.stop();
  rmSync(exportedImages, { recursive: true });
});

function shell(script: string, fields: Partial<V1Container> = {}): V1Container {
  return { name: "main", image: "backend", command: ["sh", "-c", script], ...fields };
}

async function createPod(
  name: string,
  container: V1Container,
  spec: Partial<V1PodSpec> = {},
): Promise<string> {
  const fields = { metadata: { labels: { app: name } }, spec: { containers: [container], ...spec } };
  await cluster.api.create(manifest("Pod", `default/${name}`, fields));
  return `default/${name}`;
}

function expectStatus(key: string, status: object): Promise<V1Pod> {
  return eventually(async () => {
    const pod = await cluster.api.get("Pod", key);
    expect(pod.status).toMatchObject(status);
    return pod;
  });
}

const waiting = (state: object) => ({ phase: "Pending", containerStatuses: [{ state: { waiting: state } }] });

describe("refuses what a real kubelet refuses", () => {
  test.each([
    { name: "root-image", image: "backend", runAsUser: undefined, message: "image will run as root" },
    { name: "root-user", image: "nearhop", runAsUser: 0, message: "breaks non-root policy" },
  ])("$name under runAsNonRoot", async ({ name, image, runAsUser, message }) => {
    const pod = await createPod(
      name,
      shell("true", { image, securityContext: { runAsNonRoot: true, runAsUser } }),
    );
    await expectStatus(
      pod,
      waiting({ reason: "CreateContainerConfigError", message: expect.stringContaining(message) }),
    );
  });

  test("an unknown image", async () => {
    const pod = await createPod("unknown", shell("true", { image: "example.test/absent:1" }));
    await expectStatus(pod, waiting({ reason: "ErrImagePull" }));
  });

  test("a write to a read-only root or a token folder, but not to an emptyDir", async () => {
    const fields = {
      securityContext: { readOnlyRootFilesystem: true },
      volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
    };
    const pod = await createPod("read-only", shell("exec sleep 600", fields), {
      volumes: [{ name: "scratch", emptyDir: {} }],
    });
    const writable = await createPod("writable", shell("exec sleep 600"));
    await Promise.all([readyPods(cluster, pod), readyPods(cluster, writable)]);

    for (const path of ["/file", "/tmp/file", `${ACCOUNT}/file`]) {
      expect((await cluster.kubelet.exec(pod, ["touch", path])).stderr).toContain("Read-only file system");
    }
    expect(await cluster.kubelet.exec(pod, ["touch", "/scratch/file"])).toMatchObject({ code: 0 });
    expect(await cluster.kubelet.exec(writable, ["touch", "/tmp/file"])).toMatchObject({ code: 0 });
  });

  test("a missing volume, until it appears", async () => {
    const container = shell("cat /settings/word; exec sleep 600", {
      volumeMounts: [{ name: "settings", mountPath: "/settings" }],
    });
    const pod = await createPod("late", container, {
      volumes: [{ name: "settings", secret: { secretName: "late" } }],
    });
    await expectStatus(pod, waiting({ reason: "ContainerCreating" }));
    const events = await cluster.api.list("Event", "default");
    expect(events.find(({ reason }) => reason === "FailedMount")?.message).toContain(
      'secret "late" not found',
    );

    await cluster.api.create(manifest("Secret", "default/late", { stringData: { word: "here" } }));
    await eventually(() => expect(cluster.kubelet.logs(pod)).toBe("here"));
  });
});

test("starts sidecars in order behind their probes, and stops them last, in reverse", async () => {
  // Each container appends to one file, which the last to stop prints.
  const member = (name: string, delay: number): V1Container =>
    shell(
      `trap 'sleep 0.${4 - delay}; echo stop ${name} >> /shared/order; cat /shared/order; exit' TERM
       sleep 0.${delay}; echo start ${name} >> /shared/order; touch /shared/${name}; sleep 600 & wait`,
      { name, volumeMounts: [{ name: "shared", mountPath: "/shared" }] },
    );
  const probe = (name: string) => ({ exec: { command: ["test", "-e", `/shared/${name}`] } });
  const sidecar = (name: string, delay: number) => ({
    ...member(name, delay),
    restartPolicy: "Always",
    startupProbe: probe(name),
  });
  const lifecycle = { preStop: { exec: { command: ["sh", "-c", "echo hook main >> /shared/order"] } } };
  const pod = await createPod(
    "ordered",
    { ...member("main", 0), readinessProbe: probe("main"), lifecycle },
    {
      initContainers: [sidecar("first", 4), sidecar("second", 2)],
      volumes: [{ name: "shared", emptyDir: {} }],
    },
  );
  await readyPods(cluster, pod);
  await deletePod(cluster, pod);

  expect(cluster.kubelet.logs(pod, "first").trim().split("\n")).toEqual([
    ...["start first", "start second", "start main"],
    ...["hook main", "stop main", "stop second", "stop first"],
  ]);
});

test("runs a container as its image's user, with its variables, and reports how it ended", async () => {
  const container = shell('echo "$1 $(id -u):$(id -g) $GREETING" > /dev/termination-log; exit 3', {
    image: "example.test/team/nearhop:1",
    args: ["sh", "$(NODE)"],
    env: [
      { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
      { name: "GREETING", value: "on $(NODE), not $$(NODE)" },
    ],
  });
  const pod = await createPod("once", container, { nodeName: "n3", restartPolicy: "Never" });
  const terminated = { exitCode: 3, message: "n3 65532:65532 on n3, not $(NODE)\n" };
  await expectStatus(pod, {
    phase: "Failed",
    containerStatuses: [{ state: { terminated }, restartCount: 0 }],
  });
});

test("runs the built product from the nearhop image", async () => {
  const container = {
    name: "main",
    image: "nearhop",
    args: ["--help"],
    securityContext: { runAsNonRoot: true },
  };
  const pod = await createPod("product", container, { restartPolicy: "Never" });
  await expectStatus(pod, { phase: "Succeeded" });
  expect(cluster.kubelet.logs(pod)).toContain("Usage:");
});

test("ends a pod at its deadline", async () => {
  const pod = await createPod("slow", shell("exec sleep 600"), {
    activeDeadlineSeconds: 1,
    terminationGracePeriodSeconds: 1,
    restartPolicy: "Never",
  });
  await expectStatus(pod, { phase: "Failed", reason: "DeadlineExceeded" });
});

test("gives a pod a rotating token that the kubernetes Service accepts", async () => {
  const script = `
    const read = (name) => fs.readFileSync("${ACCOUNT}/" + name, "utf8");
    const options = { host: process.env.KUBERNETES_SERVICE_HOST, path: "/api", ca: read("ca.crt") };
    https.get({ ...options, headers: { authorization: "Bearer " + read("token") } }, (response) => {
      console.log(response.statusCode, read("token"));
      process.exit();
    });`;
  const pod = await createPod("client", shell("exec sleep 600", { image: "nearhop" }));
  await readyPods(cluster, pod);
  const call = async () => (await cluster.kubelet.exec(pod, ["node", "-e", script])).stdout;

  const before = await call();
  await cluster.kubelet.rotateTokens(pod);
  const after = await call();
  expect([before, after]).toEqual([expect.stringMatching(/^200 /), expect.stringMatching(/^200 /)]);
  expect(after).not.toBe(before);
});

test("restarts a killed container, but only once it notices", async () => {
  const pod = await createPod("victim", shell("exec sleep 600"));
  await readyPods(cluster, pod);
  const notice = await cluster.kubelet.kill(pod, { noticed: false });
  expect(isReady(await cluster.api.get("Pod", pod))).toBe(true);

  notice();
  const restarted = { ready: true, restartCount: 1, lastState: { terminated: { exitCode: 137 } } };
  await expectStatus(pod, { containerStatuses: [restarted] });
});

test("gives each container its own processes, which its hook may end by name", async () => {
  const waiter = (name: string) => shell(`trap 'echo ended; exit' TERM; sleep 600 & wait`, { name });
  const hook = {
    preStop: {
      exec: { command: ["sh", "-c", "grep -la 'echo ende[d]' /proc/[0-9]*/cmdline >> /proc/1/fd/1"] },
    },
  };
  const pod = await createPod("apart", waiter("unused"), {
    containers: [{ ...waiter("main"), lifecycle: hook }, waiter("neighbour")],
  });
  await readyPods(cluster, pod);
  await deletePod(cluster, pod);
  expect(cluster.kubelet.logs(pod, "main")).toBe("/proc/1/cmdline\nended\n");
});

test("mounts a subPath, and fills in a resourceFieldRef", async () => {
  const resource = (name: string, resource: string, divisor?: string) => ({
    name,
    valueFrom: { resourceFieldRef: { resource, divisor } },
  });
  const container = shell("touch /part/file; echo $(ls /whole/part) $(cat /etc/word) $MEMORY $CPU $ALL", {
    resources: { limits: { memory: "1Gi" }, requests: { cpu: "250m" } },
    env: [
      resource("MEMORY", "limits.memory", "1Mi"),
      resource("CPU", "requests.cpu"),
      resource("ALL", "limits.cpu"),
    ],
    volumeMounts: [
      { name: "scratch", mountPath: "/whole" },
      { name: "scratch", mountPath: "/part", subPath: "part" },
      { name: "words", mountPath: "/etc/word", subPath: "first" },
    ],
  });
  await cluster.api.create(manifest("ConfigMap", "default/words", { data: { first: "one", second: "two" } }));
  const pod = await createPod("parts", container, {
    restartPolicy: "Never",
    volumes: [
      { name: "scratch", emptyDir: {} },
      { name: "words", configMap: { name: "words" } },
    ],
  });
  await expectStatus(pod, { phase: "Succeeded" });
  expect(cluster.kubelet.logs(pod)).toBe("file one 1024 1 8\n");
});

describe("an exported image", () => {
  /** A shell and its libraries, and nothing else of this machine. */
  async function exportImage(name: string, config: object): Promise<string> {
    const rootfs = join(exportedImages, name, "rootfs");
    for (const file of ["/bin/sh", ...((await output(["ldd", "/bin/sh"])).match(/\/\S+/g) ?? [])])
      cpSync(realpathSync(file), join(rootfs, file));
    for (const folder of ["etc", "run", "var"]) mkdirSync(join(rootfs, folder));
    symlinkSync("/run", join(rootfs, "var/run"));
    symlinkSync("/dev/stdout", join(rootfs, "var/access.log"));
    writeFileSync(join(rootfs, "etc/passwd"), "web:x:101:82::/:/bin/sh\n");
    await output(["chown", "101", join(rootfs, "etc")]);
    writeFileSync(join(rootfs, "../config.json"), JSON.stringify({ config }));
    return rootfs;
  }

  test("runs with its own files, user, variables and signal, and stays unchanged", async () => {
    const script = `
      trap 'echo stopped; exit' USR1
      read namespace < ${ACCOUNT}/namespace
      while read key id rest; do case $key in [UG]id:) ids="$ids $id";; esac; done < /proc/1/status
      echo new > file && [ ! -e /usr/bin/env ] && echo $namespace $ids $PWD $WORD >> /var/access.log
      while :; do :; done`;
    const rootfs = await exportImage("own", {
      Entrypoint: ["/bin/sh", "-c"],
      Cmd: [script],
      Env: ["WORD=a=b"],
      User: "web",
      WorkingDir: "/etc",
      StopSignal: "SIGUSR1",
    });
    const pod = await createPod("own", { name: "main", image: "example.test/own:1@sha256:0" });
    await eventually(() => expect(cluster.kubelet.logs(pod)).toBe("default 101 82 /etc a=b\n"));
    await deletePod(cluster, pod);
    expect(cluster.kubelet.logs(pod, "main")).toContain("stopped");
    expect(existsSync(join(rootfs, "etc/file"))).toBe(false);
  });

  test("is refused with the cause if it names a user that it lacks", async () => {
    await exportImage("stranger", { User: "nobody" });
    const pod = await createPod("stranger", { name: "main", image: "stranger" });
    await expectStatus(pod, waiting({ message: expect.stringContaining("etc/passwd does not list nobody") }));
  });
});
