// Envoy Gateway keeps to zones by itself, and gets no sidecar: audit must be right about it, and it is nearhop's peer.
import { load as parseYaml } from "js-yaml";
import { eventually, failures, isReady, landedOn, load } from "../../cluster/harness/index.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import type { Sample } from "../../cluster/programs/load.js";
import { CONTROLLER_NAMESPACE } from "../data/controller.js";
import type { Audit } from "../rig/audit.js";
import { Pair, type Compared } from "../rig/pair.js";
import type { Rig } from "../rig/rig.js";
import { hostOf, merged, SAME_NODE, SAME_ZONE } from "../rig/routes.js";
import { CALM, NearFaults, PER_SECOND, shareNear } from "./near-faults.js";

const CONTROL_PLANE = `${CONTROLLER_NAMESPACE}/envoy-gateway`;
const ZONE = "topology.kubernetes.io/zone";
const THROUGH_SERVICE = { policy: { routingType: "Service" } };
// audit leaves this value to the user. The load generator waits for 2 s.
const REQUEST_TIMEOUT = "1500ms";
const NO_FAILOVER = "no-failover";

export function verdictScenario(rig: Rig): void {
  /** Through each Envoy pod alike, with requests that overlap, so that a ClusterIP gets many connections. */
  const expectAudited = async (audit: Audit, name: string, verdict: string) => {
    const sent: Record<string, Sample[]> = {};
    for (const { pod, url } of await rig.controller.entries()) {
      const node = (await rig.cluster.api.get("Pod", pod)).spec?.nodeName ?? "";
      sent[node] = await load({ url, host: hostOf(name), path: "/?delay=20", requests: 96, connections: 24 });
    }
    expect(failures(Object.values(sent).flat())).toEqual([]);
    audit.expectAgreement(rig.cluster, name, verdict, sent);
    return sent;
  };
  const scaleControlPlane = (replicas: number) =>
    rig.cluster.api.patch("Deployment", CONTROL_PLANE, { spec: { replicas } });
  const replaceEnvoy = (pod: string) => rig.cluster.api.delete("Pod", pod, { gracePeriodSeconds: 0 });
  const inZoneB = async () => (await rig.controller.entries()).find(({ zone }) => zone === "b")?.pod ?? "";
  const envoysReady = async () => {
    await eventually(async () => expect((await rig.controller.pods()).filter(isReady)).toHaveLength(3), {
      timeoutMs: 90_000,
    });
    await eventually(async () => expect(await rig.controller.entries()).toHaveLength(3));
    await rig.routes.loaded();
  };
  let audit: Audit;

  beforeAll(async () => {
    await rig.reset({ replicas: 3 });
    await rig.routes.put({
      stock: {},
      zone: SAME_ZONE,
      node: SAME_NODE,
      "zone-service": merged(SAME_ZONE, THROUGH_SERVICE),
      "node-service": merged(SAME_NODE, THROUGH_SERVICE),
    });
    audit = await rig.audit();
  });

  test.each([
    { name: "stock", asks: "nothing", verdict: "no-topology" },
    { name: "zone", asks: "PreferSameZone", verdict: "honoured" },
    { name: "node", asks: "PreferSameNode", verdict: "needs-sidecar" },
    { name: "zone-service", asks: "PreferSameZone with routingType: Service", verdict: "honoured" },
    { name: "node-service", asks: "PreferSameNode with routingType: Service", verdict: "honoured" },
  ])("a route that asks for $asks is $verdict, and goes as forecast", async ({ name, verdict }) => {
    await expectAudited(audit, name, verdict);
  });

  test("an Envoy pod that is scheduled while the control plane is down serves every zone, until it is restarted", async () => {
    await scaleControlPlane(0);
    await eventually(async () =>
      expect(await rig.cluster.api.list("Pod", CONTROLLER_NAMESPACE, "control-plane=envoy-gateway")).toEqual(
        [],
      ),
    );
    await replaceEnvoy(await inZoneB());
    const lacking = await eventually(async () => {
      const pods = await rig.controller.pods();
      const pod = pods.find(({ metadata, spec }) => spec?.nodeName && !metadata?.annotations?.[ZONE]);
      if (!pod) throw new Error("No Envoy pod has been scheduled without its zone.");
      return keyOf(pod);
    }).finally(() => scaleControlPlane(1));
    await envoysReady();

    const without = await rig.audit();
    const sent = await expectAudited(without, "zone", "needs-sidecar");
    expect([landedOn(sent.n3 ?? []), landedOn(sent.n4 ?? [])]).toEqual([["n1", "n2", "n3", "n4"], ["n4"]]);
    expect(without.action("zone", "zone-unknown")).toMatch(/^Restart /);
    await expectAudited(without, "zone-service", "honoured");

    await replaceEnvoy(lacking);
    await envoysReady();
    await expectAudited(await rig.audit(), "zone", "honoured");
  });
}

/** The policy in audit's advice, whose settings read `a.b: VALUE and c.d: VALUE`. */
function policyIn(advice = ""): object {
  const settings = /BackendTrafficPolicy with (.+)\. .* also set timeout\.http\.requestTimeout /.exec(
    advice,
  )?.[1];
  if (!settings) throw new Error(`audit suggests no policy: ${advice}`);
  const nested = settings.split(" and ").map((setting) => {
    const [path = "", value = ""] = setting.split(/: (.*)/);
    return path.split(".").reduceRight((inner, key) => ({ [key]: inner }), parseYaml(value));
  });
  const policy = Object.assign({}, ...nested) as { timeout?: object };
  return { ...policy, timeout: { ...policy.timeout, http: { requestTimeout: REQUEST_TIMEOUT } } };
}

export function peerScenario(rig: Rig): void {
  const WITH_POLICY = "own zones and policy";
  let policy: object;
  const faults = new NearFaults(rig, "lone", (app) =>
    Pair.of(rig, app, SAME_ZONE, "own zones", { ...SAME_ZONE, policy, column: WITH_POLICY }),
  );
  const withPolicy = ({ byColumn }: Compared) => byColumn.get(WITH_POLICY) ?? [];
  /** What audit's warning and its advice claim. */
  const expectPolicyNeeded = (compared: Compared) => {
    expect(compared.near).toBeGreaterThan(25 * PER_SECOND);
    expect(failures(withPolicy(compared)).length).toBeLessThan(compared.near / 2);
  };

  beforeAll(async () => {
    await Promise.all([rig.reset(), faults.deploy()]);
    const asking = merged(SAME_ZONE, { spec: { selector: { app: "lone" } } });
    await rig.routes.write({ asking });
    policy = await eventually(async () => policyIn((await rig.audit()).action("asking", NO_FAILOVER)));
    await rig.routes.write({ asking: { ...asking, policy } });
    expect((await rig.audit()).route("asking").codes).not.toContain(NO_FAILOVER);
  });

  test.each(["hangs", "is silent"] as const)("a lone near pod %s", async (how) => {
    expectPolicyNeeded(await faults.unanswered(how));
  });

  test("the near pod is replaced by one that listens late", async () => {
    const compared = await faults.replacedByLateOne();
    expect(failures(withPolicy(compared)).length).toBeLessThanOrEqual(compared.near);
  });

  test.each(CALM)("$title", async (calm) => {
    const compared = await faults.calm(calm);
    expect([compared.samples, withPolicy(compared)].map(shareNear)).toEqual([1, 1]);
  });

  test("a lone near pod answers 500", async () => {
    expectPolicyNeeded(await faults.answers500());
  });
}
