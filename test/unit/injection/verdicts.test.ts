import { describe, expect, test } from "@jest/globals";
import type { KnownObject } from "../../../routing/cluster/view.js";
import { NGINX } from "../routing/installs.js";
import { applied, KEYS, nearService, outcomeOf, POLICY, summaryOf } from "../routing/planning.js";
import { configMap, endpoint, HOSTNAME, ingress, ingressClass, service, slice } from "../support/objects.js";
import { admit, started } from "./admitting.js";
import { podFrom, type Change } from "./charts.js";

const SWITCH = `${NGINX}service-upstream`;
const STRICT = service({ annotations: { [KEYS]: HOSTNAME } });

/** Each pod is "none" or a mode, and then perhaps a phase. */
const podsOf = (chart: string, pods: string[], change?: Change) =>
  pods.map((each, n) => {
    const [mode, phase] = each.split(" ");
    return started(admit(podFrom(chart, mode === "none" ? undefined : mode, change)).pod, `edge-${n}`, phase);
  });
const nginx = (pods: string[], ...objects: KnownObject[]) => [
  ...[ingressClass("k8s.io/ingress-nginx"), configMap({}), nearService(), ingress()],
  ...podsOf("ingress-nginx", pods),
  ...objects,
];
const contour = (pods: string[], objects: KnownObject[] = [], change?: Change) => [
  ingressClass("projectcontour.io/ingress-controller", { name: "contour" }),
  ...[nearService(), ingress({ className: "contour" })],
  ...podsOf("contour", pods, change),
  ...objects,
];
/** The route as nearhop left it before there were sidecars. */
const switched = (...objects: KnownObject[]) =>
  applied(nginx(["none"], ...objects)).filter(({ kind }) => kind === "Ingress" || kind === "Service");

describe("a controller with a switch", () => {
  test.each([
    [["filter", "filter"], "honoured sidecar"],
    [["proxy"], "honoured sidecar"],
    [["filter", "none Succeeded"], "honoured sidecar"],
    [["filter", "none"], "needs-sidecar sidecar-expected"],
    [["none"], "bypassed dials-pods Ingress/web"],
    [[], "bypassed dials-pods Ingress/web"],
    [["filter Pending"], "needs-sidecar sidecar-not-restarted"],
  ])("with the pods %j is %s", (pods, summary) => expect(summaryOf(nginx(pods))).toBe(summary));

  test("has nearhop's switch withdrawn once every pod has the filter, and not before", () => {
    expect(outcomeOf(nginx(["filter", "none"], ...switched()))).toMatchObject({ verdict: "honoured" });
    expect(outcomeOf(nginx(["filter", "none"], ...switched())).edits).toEqual({});
    expect(outcomeOf(nginx(["filter", "filter"], ...switched())).edits).toEqual({
      "Ingress/web": { [SWITCH]: null },
    });
  });

  test.each([
    { mode: "proxy", host: "shop.example.com", ruled: "shop.example.com", want: "broken proxy-refuses" },
    { mode: "proxy", host: "shop.example.com", ruled: "*.example.com", want: "broken proxy-refuses" },
    {
      mode: "proxy",
      host: "shop.example.com",
      ruled: "admin.example.com",
      want: "needs-sidecar proxy-skips",
    },
    { mode: "proxy", host: "*.example.com", ruled: "admin.example.org", want: "needs-sidecar proxy-skips" },
    { mode: "filter", host: "shop.example.com", ruled: "shop.example.com", want: "honoured sidecar" },
  ])("with the $mode, $host beside an allow-list on $ruled is $want", ({ mode, host, ruled, want }) => {
    const annotations = { [`${NGINX}whitelist-source-range`]: "10.0.0.0/8" };
    const guarded = ingress({ name: "admin", host: ruled, backends: ["admin:80"], annotations });
    expect(summaryOf(nginx([mode], ingress({ host }), guarded, service({ name: "admin" })))).toBe(want);
  });

  test("is not honoured by a filter that leaves its Service whole for its size", () => {
    const ports = Array.from({ length: 3_000 }, (_, n) => ({ name: n ? `p${n}` : "http", port: 8080 + n }));
    const wide = slice([endpoint("10.0.0.1", "n1")], { ports });
    expect(summaryOf(nginx(["filter"], wide))).toBe("needs-sidecar filter-skips");
  });

  test("is not honoured by a sidecar that is paused", () => {
    const pause = configMap({}, { namespace: "nearhop", name: "nearhop-paused" });
    expect(summaryOf(nginx(["filter"], pause))).toBe("unsafe paused");
  });

  test("keeps the switch under always", () => {
    const always = service({ annotations: { [POLICY]: "always" } });
    expect(summaryOf(nginx(["filter"], always))).toBe("bypassed dials-pods Ingress/web");
    expect(summaryOf(nginx(["filter"], ...switched(always)))).toBe("honoured through-service");
  });

  test("keeps a user's own switch, which is reported as going round the filter", () => {
    const own = ingress({ annotations: { [SWITCH]: "true" } });
    const { codes, edits } = outcomeOf(nginx(["filter"], own));
    expect([codes.includes("switch-bypasses-filter"), codes.includes("sidecar"), edits]).toEqual([
      true,
      false,
      {},
    ]);
    expect(outcomeOf(nginx(["filter"], own, STRICT)).verdict).toBe("bypassed");
  });

  test("gets no switch even for a route that the proxy leaves to it", () => {
    const guarded = ingress({ annotations: { [`${NGINX}auth-type`]: "basic" } });
    expect(summaryOf(nginx(["proxy"], guarded))).toBe("needs-sidecar proxy-skips");
  });

  test("has strict keys honoured only by a sidecar, and is told the exact chart value", () => {
    expect(outcomeOf(nginx(["filter"], STRICT)).verdict).toBe("honoured");
    expect(outcomeOf(nginx(["none"], STRICT))).toMatchObject({
      verdict: "needs-sidecar",
      text: expect.stringMatching(
        /add ingress\/edge to the chart value sidecar\.inject, then restart Deployment ingress\/edge/,
      ),
    });
  });

  test("is told whether the filter would do for an unsafe route", () => {
    const grpc = ingress({ annotations: { [`${NGINX}backend-protocol`]: "GRPC" } });
    const sticky = ingress({ annotations: { [`${NGINX}affinity`]: "cookie" } });
    expect(outcomeOf(nginx(["none"], grpc))).toMatchObject({
      verdict: "unsafe",
      codes: ["long-lived-connections", "setting-would-do", "filter-would-do"],
    });
    expect(summaryOf(nginx(["filter"], grpc))).toBe("honoured sidecar");
    expect(outcomeOf(nginx(["none"], sticky)).codes).toEqual(["sticky-sessions", "no-sidecar-fits"]);
    expect(summaryOf(nginx(["filter"], sticky))).toBe("unsafe sticky-sessions");
  });
});

describe("a controller without a switch", () => {
  const tls = ingress({ className: "contour" });
  tls.spec!.tls = [{}];

  test.each([
    ["every pod has the proxy", contour(["proxy", "proxy"]), "honoured", "sidecar"],
    ["one pod lacks it", contour(["proxy", "none"]), "needs-sidecar", "proxy-would-do"],
    ["the proxy skips the route", contour(["proxy"], [tls]), "needs-sidecar", "proxy-skips"],
    [
      "the proxy fronts nothing",
      contour(["proxy"], [], (pod) => delete pod.metadata.annotations),
      "needs-sidecar",
      "proxy-skips",
    ],
    ["the proxy would skip the route", contour(["none"], [tls]), "needs-sidecar", "no-sidecar-fits"],
    [
      "the proxy would be declined",
      contour(["none"], [], (pod) => (pod.spec.hostNetwork = true)),
      "needs-sidecar",
      "no-sidecar-fits",
    ],
  ])("where %s", (_, objects, verdict, code) => {
    expect(outcomeOf(objects)).toMatchObject({ verdict, codes: expect.arrayContaining([code]) });
  });

  test("is told the exact label, annotation and chart value, unless it has them", () => {
    expect(outcomeOf(contour(["none"])).text).not.toContain("nearhop.dev/front");
    expect(outcomeOf(contour(["none"], [], (pod) => delete pod.metadata.annotations)).text).toMatch(
      /sidecar\.serviceAccounts=\{ingress\/edge\}.* nearhop\.dev\/sidecar: proxy on Deployment ingress\/edge.* nearhop\.dev\/front: shop/,
    );
  });
});
