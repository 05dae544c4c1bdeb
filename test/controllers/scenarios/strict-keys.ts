// Keys without `*`, through a controller pod on each node. Only n1 and n2 have a backend.
import { eventually, landedOn, loadFrom, TOPOLOGY_KEYS, type NodeName } from "../../cluster/harness/index.js";
import { keyOf } from "../../cluster/harness/kinds.js";
import type { Sample } from "../../cluster/programs/load.js";
import type { Setup } from "../rig/installation.js";
import type { Rig } from "../rig/rig.js";
import { hostOf } from "../rig/routes.js";

const KEYS = "kubernetes.io/hostname,topology.kubernetes.io/zone,topology.kubernetes.io/region";
const IN_ZONE_A = { spec: { selector: { app: "web", zone: "a" } } };
const BOTH = ["n1", "n2"];

export function strictKeysScenario(rig: Rig): void {
  const { chart, everyRoute, switch: hasSwitch } = rig.data;
  const hostNetwork = chart?.pods?.hostNetwork;

  /** At the node's own address on the host network. Otherwise at the ClusterIP, which is made to keep to its node. */
  const sendFromEachNode = async (name: string) => {
    const service = await rig.controller.service();
    const sent: Record<string, Sample[]> = {};
    for (const { name: node, address } of rig.cluster.network.nodes) {
      const url = hostNetwork
        ? `http://${address}:${hostNetwork.port}`
        : `${everyRoute?.hasTls ? "https" : "http"}://${service.spec?.clusterIP}`;
      sent[node] = await loadFrom(rig.cluster, node, {
        url,
        host: hostOf(name),
        path: "/?delay=20",
        requests: 96,
        connections: 24,
      });
    }
    return sent;
  };

  const expectLanding = async (setup: Setup, verdict: string, landing: Record<NodeName, string[]>) => {
    await rig.controller.configure({ isDaemonSet: true, ...setup });
    await rig.cluster.api.patch("Service", keyOf(await rig.controller.service()), {
      spec: { internalTrafficPolicy: "Local" },
    });
    await rig.routes.write({
      stock: IN_ZONE_A,
      strict: { ...IN_ZONE_A, onService: { [TOPOLOGY_KEYS]: KEYS } },
    });
    const observe = (name: string, wanted: typeof landing) =>
      eventually(async () => {
        const sent = await sendFromEachNode(name);
        expect(
          Object.fromEntries(Object.entries(sent).map(([node, samples]) => [node, landedOn(samples)])),
        ).toEqual(wanted);
        return sent;
      });
    const [strict, stock] = [
      await observe("strict", landing),
      await observe("stock", { n1: BOTH, n2: BOTH, n3: BOTH, n4: BOTH }),
    ];
    const audit = await rig.audit();
    audit.expectAgreement(rig.cluster, "strict", verdict, strict);
    audit.expectAgreement(rig.cluster, "stock", "no-topology", stock);
    return { codes: audit.route("strict").codes, strict };
  };

  beforeAll(() => rig.routes.clear());

  test("the filter keeps to the keys, and the other region gets an error at once", async () => {
    const landing = { n1: ["n1"], n2: ["n2"], n3: BOTH, n4: ["failed"] };
    const { codes, strict } = await expectLanding({ sidecar: "filter" }, "honoured", landing);
    expect(codes).toContain("unserved");
    expect(strict.n4?.filter(({ status }) => status === 0)).toEqual([]);
    expect(await rig.routes.isSwitched("strict")).toBe(false);
  });

  if (hasSwitch) {
    test("the switch also serves the other region, as audit warns", async () => {
      const { codes } = await expectLanding({}, "needs-sidecar", {
        n1: ["n1"],
        n2: ["n2"],
        n3: BOTH,
        n4: BOTH,
      });
      expect(codes).toContain("keys-not-enforced");
    });
  }
}
