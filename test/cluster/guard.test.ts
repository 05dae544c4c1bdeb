// The server takes its own switch off while a pod is unwell, on a real API server and with real probes.
import {
  annotationsOf,
  backend,
  dropPacketsTo,
  eventually,
  localService,
  MANAGED,
  readyPods,
  runNearhop,
  service,
  setBackendReady,
  sleep,
  startCluster,
  startNearhop,
  startTraefik,
  TRAEFIK_SWITCH,
  traefikIngress,
  type Cluster,
  type Nearhop,
} from "./harness/index.js";

let cluster: Cluster;
let nearhop: Nearhop;

const APPS = ["unready", "silent", "hidden", "starting"];
const ALWAYS = { "nearhop.dev/policy": "always" };

const isOn = async (name: string) =>
  TRAEFIK_SWITCH in (await annotationsOf(cluster, "Service", `shop/${name}`));
const becomes = (name: string, wanted: boolean, timeoutMs = 10_000) =>
  eventually(async () => expect({ name, isOn: await isOn(name) }).toEqual({ name, isOn: wanted }), {
    timeoutMs,
  });
const nearPodOf = async (app: string) => (await readyPods(cluster, `shop/${app}`, 2))[0].key;
const eventsOn = async (name: string) =>
  (await cluster.api.list("Event", "shop"))
    .filter(({ involvedObject, source }) => involvedObject.name === name && source?.component === "nearhop")
    .sort((a, b) => Number(a.metadata?.resourceVersion) - Number(b.metadata?.resourceVersion))
    .map(({ reason }) => reason);

beforeAll(async () => {
  cluster = await startCluster();
  await cluster.createNamespace("shop");
  await cluster.api.applyAll([
    ...APPS.flatMap((app) => [
      ...(["n1", "n3"] as const).map((node) => backend("Deployment", `shop/${app}-${node}`, { app, node })),
      localService(`shop/${app}`, { app }),
      traefikIngress(`shop/${app}`),
    ]),
    localService("shop/always", { app: "unready", annotations: ALWAYS }),
    traefikIngress("shop/always"),
  ]);
  await Promise.all([startTraefik(cluster, { node: "n1", classes: ["traefik"] }), ...APPS.map(nearPodOf)]);
  await dropPacketsTo(cluster, await nearPodOf("hidden"));
  // The Ingresses are older than the install, so only the mark keeps them adopted.
  await sleep(1000);
  expect(await runNearhop(cluster, ["fix", "--apply"])).toMatchObject({ code: 0 });
  nearhop = await startNearhop(cluster, ["--drain-seconds", "0"]);
});
afterAll(() => cluster?.stop());

test("an unready and a silent pod cost the switch, through a new leader and an apply, until they are well", async () => {
  const [unready, silent] = [await nearPodOf("unready"), await nearPodOf("silent")];
  const neverReady = { readinessProbe: { tcpSocket: { port: 1 }, periodSeconds: 1 } };
  await cluster.api.apply(
    backend("Deployment", "shop/late", { app: "starting", node: "n1", container: neverReady }),
  );
  // Time for a first probe to be answered.
  await sleep(3000);
  await setBackendReady(cluster, unready, false);
  const undo = await dropPacketsTo(cluster, silent);
  await Promise.all([becomes("unready", false), becomes("silent", false)]);

  const stored = await eventually(async () => {
    const current = await cluster.api.get("Service", "shop/unready");
    expect(current.metadata?.managedFields?.map(({ manager }) => manager)).not.toContain("nearhop");
    return current;
  });
  const applied = await cluster.api.apply(localService("shop/unready", { app: "unready" }));
  expect(applied.metadata).toEqual(stored.metadata);

  // Longer than a new leader waits for a Service that it finds well.
  await nearhop.restart();
  await sleep(19_000);
  expect(await Promise.all([...APPS, "always"].map(isOn))).toEqual([false, false, true, true, true]);

  await Promise.all([setBackendReady(cluster, unready, true), undo()]);
  await Promise.all([becomes("unready", true, 60_000), becomes("silent", true, 60_000)]);
  for (const name of ["unready", "silent"])
    await eventually(async () => expect(await eventsOn(name)).toEqual(["SwitchSuspended", "SwitchRestored"]));
  for (const name of ["hidden", "starting", "always"]) expect(await eventsOn(name)).toEqual([]);
});

test("the webhook holds back where a pod would be overloaded, or nothing can be gained", async () => {
  await cluster.api.applyAll([traefikIngress("shop/skewed"), traefikIngress("shop/lone")]);
  const write = async (
    name: string,
    selector: Record<string, string>,
    annotations?: Record<string, string>,
  ) => {
    const options = { selector, annotations, trafficDistribution: "PreferClose" };
    return (await cluster.api.apply(service(`shop/${name}`, options))).metadata.annotations ?? {};
  };
  await cluster.api.applyAll([
    backend("Deployment", "shop/lone", { node: "n3" }),
    service("shop/lone"),
    service("shop/skewed", { app: "silent" }),
  ]);
  await readyPods(cluster, "shop/lone");
  await sleep(500);
  expect(await write("skewed", { app: "silent" })).toEqual({});
  expect(await write("lone", { app: "lone" })).toEqual({});
  expect(await write("skewed", { app: "silent" }, { "nearhop.dev/accept": "overload" })).toHaveProperty([
    TRAEFIK_SWITCH,
  ]);
});

test("a field that an interrupted edit left to nearhop is given up", async () => {
  const path = "/api/v1/namespaces/shop/services/hidden?fieldManager=nearhop";
  const { [MANAGED]: mark } = await annotationsOf(cluster, "Service", "shop/hidden");
  await nearhop.stop();
  for (const annotations of [
    { [TRAEFIK_SWITCH]: null, [MANAGED]: null },
    { [TRAEFIK_SWITCH]: "true", [MANAGED]: mark },
  ])
    await cluster.api.request("PATCH", path, { metadata: { annotations } }, "application/merge-patch+json");
  const overrule = () =>
    cluster.api.apply(
      localService("shop/hidden", { app: "hidden", annotations: { [TRAEFIK_SWITCH]: "false" } }),
    );
  await expect(overrule()).rejects.toThrow(/conflict with .{0,2}nearhop/);

  await nearhop.start();
  await eventually(overrule);
});
