import { randomUUID } from "node:crypto";
import type { V1MutatingWebhook } from "@kubernetes/client-node";
import { send } from "../programs/load.js";
import { ApiError } from "./api.js";
import type { Cluster } from "./cluster.js";
import { manifest } from "./kinds.js";
import { HEAP_FLAGS } from "./kubelet/images.js";
import { NEARHOP_MAIN } from "./paths.js";
import type { Daemon, Result, RunOptions } from "./process.js";
import { eventually } from "./wait.js";

export interface Nearhop {
  url: string;
  /** Starts it again after `stop` or `kill`, and waits until it is ready. */
  start(): Promise<void>;
  /** Sends SIGTERM and resolves with the exit code. The webhook stays registered. */
  stop(): Promise<number>;
  kill(): Promise<void>;
  restart(): Promise<void>;
  /** Kills it and removes the webhook configuration. */
  remove(): Promise<void>;
  logs(): string;
  pid(): number;
  /** The sum of the samples whose line starts with `prefix`: a name, with or without labels. */
  metric(prefix: string): Promise<number>;
}

const WEBHOOK = { admissionReviewVersions: ["v1"], sideEffects: "None", timeoutSeconds: 5 };
let servers = 0;

/** Runs a command of the built CLI as the cluster's administrator. */
export function runNearhop(cluster: Cluster, args: string[], options?: RunOptions): Promise<Result> {
  return cluster.run([process.execPath, NEARHOP_MAIN, ...args], options);
}

/** Runs `nearhop serve` beside the tests, and returns once the API server calls it. */
export async function startNearhop(
  cluster: Cluster,
  args: string[] = [],
  { register = true } = {},
): Promise<Nearhop> {
  const { site, network, ca } = cluster;
  // Clusters share the sandbox's ports, so each has a hundred, below those that the kernel hands out.
  const port = 20_000 + site.slot * 100 + (servers++ % 100);
  const url = `https://${network.testAddress}:${port}`;
  const { certFile, keyFile } = await cluster.issueCertificate([network.testAddress]);
  const command = [
    ...[
      process.execPath,
      ...HEAP_FLAGS,
      NEARHOP_MAIN,
      "serve",
      "--port",
      String(port),
      "--tls-cert",
      certFile,
      "--tls-key",
      keyFile,
    ],
    ...["--kubeconfig", cluster.kubeconfig, "--server-namespace", "nearhop", ...args],
  ];
  let daemon: Daemon;
  const start = async () => {
    daemon = site.spawn(`nearhop-${port}`, command);
    await daemon.until(async () => {
      const { status } = await send({ url: `${url}/readyz`, ca });
      if (status !== 200) throw new Error(`/readyz answers ${status}.`);
    });
  };
  const stop = () => daemon.stop("SIGTERM");
  const kill = async () => void (await daemon.stop("SIGKILL"));
  const remove = async () => {
    await kill();
    if (register) await cluster.api.delete("MutatingWebhookConfiguration", "nearhop");
    await webhooksInEffect(cluster);
  };
  const metric = async (prefix: string) =>
    (await send({ url: `${url}/metrics`, ca, timeoutMs: 10_000 })).body
      .split("\n")
      .filter((line) => line.startsWith(prefix))
      .reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);

  await cluster.createNamespace("nearhop");
  await start();
  if (register) await registerWebhook(cluster, url);
  return {
    url,
    start,
    stop,
    kill,
    restart: () => stop().then(start),
    remove,
    logs: () => daemon.logs(),
    pid: () => daemon.pid,
    metric,
  };
}

async function registerWebhook(cluster: Cluster, url: string): Promise<void> {
  const clientConfig = { url: `${url}/mutate`, caBundle: Buffer.from(cluster.ca).toString("base64") };
  const common = { ...WEBHOOK, clientConfig, sideEffects: "NoneOnDryRun", failurePolicy: "Ignore" };
  const webhooks: V1MutatingWebhook[] = [
    {
      ...common,
      name: "routes.nearhop.dev",
      rules: [
        rule("networking.k8s.io", "ingresses", "CREATE", "UPDATE"),
        rule("", "services", "CREATE", "UPDATE"),
      ],
    },
    {
      ...common,
      name: "pods.nearhop.dev",
      rules: [rule("", "pods", "CREATE")],
      objectSelector: { matchExpressions: [{ key: "nearhop.dev/sidecar", operator: "Exists" }] },
    },
  ];
  await cluster.api.apply(manifest("MutatingWebhookConfiguration", "nearhop", { webhooks }));
  await webhooksInEffect(cluster);
}

/**
 * Waits until the API server acts on every webhook configuration written so far. It learns of them in order,
 * so that is when a later one, which can only fail, begins to refuse writes.
 */
export async function webhooksInEffect({ api, network }: Cluster): Promise<void> {
  const name = `marker-${randomUUID()}`;
  const labels = { marker: name };
  const marker = {
    ...WEBHOOK,
    name: "marker.nearhop.test",
    failurePolicy: "Fail",
    clientConfig: { url: `https://${network.testAddress}:1` },
    rules: [rule("", "configmaps", "CREATE")],
    objectSelector: { matchLabels: labels },
  };
  await api.create(manifest("MutatingWebhookConfiguration", name, { webhooks: [marker] }));
  await eventually(async () => {
    const write = api.create(manifest("ConfigMap", `default/${name}`, { metadata: { labels } }), {
      dryRun: true,
    });
    const outcome = await write.catch((error: unknown) => error);
    if (outcome instanceof ApiError && outcome.message.includes(marker.name)) return;
    throw new Error("The API server has not loaded the webhook configurations.");
  });
  await api.delete("MutatingWebhookConfiguration", name);
}

function rule(group: string, resource: string, ...operations: string[]) {
  return { apiGroups: [group], apiVersions: ["v1"], resources: [resource], operations };
}
