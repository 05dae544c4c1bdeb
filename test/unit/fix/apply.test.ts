// Races and feature gates, which a real cluster does not produce on demand.
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { ingress, NGINX_SWITCH, service, STICKY_COOKIE } from "../cli/objects.js";
import { json, mockApi, status, type Answer, type MockApi } from "../support/mock-api.js";
import { folderWith } from "../support/scratch.js";
import { runCli } from "../support/cli.js";

interface Stored {
  kind: string;
  metadata: { annotations?: object; resourceVersion?: string };
  spec?: object;
}

interface Cluster {
  services: Stored;
  ingresses: Stored;
  /** Runs just before the first patch arrives. */
  race?: (cluster: Cluster) => void;
  forbidden?: string;
}

/** Runs `fix --apply` against one Service and one Ingress, on a 1.34 that has only PreferClose. */
async function apply(cluster: Cluster) {
  const answer = ({ request, path, query, body }: MockApi["seen"][number]): Answer => {
    const kind = /\/(services|ingresses)\b/.exec(path)?.[1] as "services" | "ingresses" | undefined;
    if (path === "/version") return json({ gitVersion: "v1.34.0" });
    if (query.dryRun)
      return body.includes("PreferClose") ? json(JSON.parse(body)) : status(422, "Unsupported value");
    if (path.endsWith("/nearhop-paused")) return status(404);
    if (path === cluster.forbidden) return status(403);
    if (request.method === "GET" || !kind)
      return json({
        kind: `${kind ? cluster[kind].kind : ""}List`,
        metadata: { resourceVersion: "1" },
        items: kind ? [cluster[kind]] : [],
      });
    cluster.race?.(cluster);
    cluster.race = undefined;
    const [stored, patch] = [cluster[kind], JSON.parse(body) as Stored];
    if (patch.metadata.resourceVersion !== stored.metadata.resourceVersion) return status(409);
    stored.metadata.annotations = { ...stored.metadata.annotations, ...patch.metadata.annotations };
    stored.spec = { ...stored.spec, ...patch.spec };
    return json(stored);
  };
  let next = 0;
  const api: MockApi = await mockApi(
    Array<Answer>(500).fill((response) => answer(api.seen[next++]!)(response)),
  );
  const config = {
    clusters: [{ name: "mock", cluster: { server: api.url.origin, "insecure-skip-tls-verify": true } }],
    users: [{ name: "mock", user: {} }],
    contexts: [{ name: "mock", context: { cluster: "mock", user: "mock" } }],
    "current-context": "mock",
  };
  const kubeconfig = join(folderWith({ config: JSON.stringify(config) }), "config");
  const { code, stderr } = await runCli(["fix", "--apply", "--kubeconfig", kubeconfig]);
  return { code, stderr, isSwitched: NGINX_SWITCH in (cluster.ingresses.metadata.annotations ?? {}) };
}

const plain = () => ({ services: service("shop/web"), ingresses: ingress("shop/web") });

test.each([
  { rule: "after a conflict it plans again", annotations: { team: "pay" }, isSwitched: true },
  {
    rule: "a hazard that came with the conflict holds the switch back",
    annotations: STICKY_COOKIE,
    isSwitched: false,
  },
])("$rule", async ({ annotations, isSwitched }) => {
  const race = ({ ingresses }: Cluster) =>
    Object.assign(ingresses.metadata, { annotations, resourceVersion: "2" });
  const cluster = { ...plain(), race };
  expect(await apply(cluster)).toMatchObject({ code: 0, isSwitched });
  expect(cluster.ingresses.metadata.annotations).toMatchObject(annotations);
});

test("it sets the value that the dry run accepts, not the version's", async () => {
  const services = service("shop/web", {}, { "nearhop.dev/topology-keys": "kubernetes.io/hostname,*" });
  expect(await apply({ ...plain(), services })).toMatchObject({ code: 0, isSwitched: true });
  expect(services.spec).toHaveProperty("trafficDistribution", "PreferClose");
});

test("it patches nothing if it may not read where a hazard could hide", async () => {
  expect(await apply({ ...plain(), forbidden: "/api/v1/namespaces" })).toEqual({
    code: 1,
    isSwitched: false,
    stderr: expect.stringContaining("a hazard may hide there"),
  });
});
