import { Rig } from "./rig/rig.js";
import { selectControllers } from "./rig/selection.js";
import { defaultCapScenario } from "./scenarios/default-cap.js";
import { peerScenario, verdictScenario } from "./scenarios/envoy-gateway.js";
import { givingWayScenario } from "./scenarios/giving-way.js";
import { hazardScenario } from "./scenarios/hazards.js";
import { ingressNginxScenario } from "./scenarios/ingress-nginx.js";
import { loadCapScenario } from "./scenarios/load-cap.js";
import { raisedRateScenario } from "./scenarios/raised-rate.js";
import { relayScenario } from "./scenarios/relay.js";
import { strictKeysScenario } from "./scenarios/strict-keys.js";
import { switchingScenario } from "./scenarios/switching.js";
import { filterScenario } from "./scenarios/with-filter.js";
import { proxyScenario } from "./scenarios/with-proxy.js";
import { checkRemedyScenario, switchScenario } from "./scenarios/with-switch.js";

const { NEARHOP_CONTROLLERS = "", NEARHOP_CONTROLLERS_FROM, NEARHOP_LOAD_CAP } = process.env;

for (const selected of selectControllers(
  NEARHOP_CONTROLLERS.split(" ").filter(Boolean),
  NEARHOP_CONTROLLERS_FROM,
)) {
  const { id, switch: own, isProxied } = selected.data;
  describe(id, () => {
    const rig = new Rig(selected);
    beforeAll(() => rig.start());
    afterAll(() => rig.stop());
    const group = (title: string, declare: () => void) =>
      describe(title, () => {
        beforeAll(() => void (rig.results.group = title));
        declare();
      });

    if (id === "envoy-gateway") {
      group("at rest", () => verdictScenario(rig));
      group("when near pods fail", () => peerScenario(rig));
      return;
    }
    // In an order that changes nearhop's chart and the controller's pods as seldom as may be.
    group("at rest", () => switchingScenario(rig));
    if (own) {
      group("with the switch", () => switchScenario(rig, own));
      group("with a hazard", () => hazardScenario(rig, own));
      const { checkRemedy } = own;
      if (checkRemedy) group("without checks", () => checkRemedyScenario(rig, checkRemedy));
    }
    if (id === "ingress-nginx") group("with its own features", () => ingressNginxScenario(rig));
    group("with the filter", () => filterScenario(rig));
    if (id === "ingress-nginx") group("at its raised rate", () => raisedRateScenario(rig));
    group("when near pods fail", () => givingWayScenario(rig));
    group("with the default cap", () => defaultCapScenario(rig));
    group("with strict keys", () => strictKeysScenario(rig));
    if (id === "contour") group("with the relay", () => relayScenario(rig));
    if (isProxied) group("with the proxy", () => proxyScenario(rig));
    // It takes minutes, and test/cluster/load-cap.test.ts has its core.
    if (NEARHOP_LOAD_CAP) group("with a load cap", () => loadCapScenario(rig));
  });
}
