// The proxy sidecar in front of the controller.
import { failures, landedOn, load, send } from "../../cluster/harness/index.js";
import type { Rig } from "../rig/rig.js";
import { hostOf } from "../rig/routes.js";
import { cookieFor, trafficRoutes } from "../rig/traffic.js";

export function proxyScenario(rig: Rig): void {
  beforeAll(async () => {
    await rig.reset({ sidecar: "proxy" });
    await rig.routes.put(trafficRoutes(rig));
  });

  test("plain requests and WebSockets stay near, and the stock route is untouched", async () => {
    await rig.expectAudited({ stock: "no-topology", near: "honoured" });
    const { webSocket: url } = await rig.controller.entry();
    expect(landedOn(await load({ url, host: hostOf("near-ws"), requests: 20 }))).toEqual(["n1"]);
    expect(landedOn(await load({ url, host: hostOf("stock-ws"), requests: 100 }))).toEqual([
      "n1",
      "n2",
      "n3",
      "n4",
    ]);
  });

  test("TLS and sticky routes stay with the controller, as audit says", async () => {
    const { http, tls } = await rig.controller.entry();
    const secure = await rig.send("near-tls", { url: tls });
    const audit = await rig.audit();
    expect(failures(secure)).toEqual([]);
    audit.expectAgreement(rig.cluster, "near-tls", "needs-sidecar", { n1: secure });
    expect((await send({ url: http, host: hostOf("near-tls") })).headers.location).toMatch(/^https:/);

    const cookie = await cookieFor(http, "sticky", "n4");
    expect(landedOn(await rig.send("sticky", { headers: { cookie } }))).toEqual(["n4"]);
    for (const name of ["near-tls", "sticky"]) expect(audit.route(name).codes).toContain("proxy-skips");
  });
}
