import { describe, expect, test } from "@jest/globals";
import type { KnownObject } from "../../../routing/cluster/view.js";
import type { StringMap } from "../../../routing/objects/objects.js";
import { controllerPod, ingress } from "../support/objects.js";
import { install, INSTALLS, TRAEFIK } from "./installs.js";
import { ACCEPT, nearService, outcomeOf, planOf, POLICY, summaryOf, verdictsOf } from "./planning.js";
import {
  gateway,
  GATEWAY_KEY,
  grant,
  grpcRoute,
  httpRoute,
  KONG_GATEWAY,
  parents,
  TRAEFIK_GATEWAY,
} from "./route-objects.js";

const PROVIDER = "--providers.kubernetesgateway";
const traefik = (args: string[] = [], tag?: string) => [
  ...install("traefik", { args: [PROVIDER, ...args], tag }),
  ...gateway(TRAEFIK_GATEWAY),
];
const KONG = [...install("kong"), ...gateway(KONG_GATEWAY)];
const SWITCHED = "bypassed dials-pods Service/web";
const NEVER = { annotations: { [POLICY]: "never" } };
const keyed = (value: string, key = GATEWAY_KEY, spec = {}) =>
  nearService({ annotations: { [key]: value }, spec });

test.each([
  [TRAEFIK_GATEWAY, "traefik", "bypassed"],
  [KONG_GATEWAY, "kong", "bypassed"],
  ["projectcontour.io/gateway-controller", "contour", "needs-sidecar"],
  ["gateway.envoyproxy.io/gatewayclass-controller", "envoy-gateway", "honoured"],
  ["gateway.nginx.org/nginx-gateway-controller", "nginx-gateway-fabric", "needs-sidecar"],
  ["apisix.apache.org/apisix-ingress-controller", "apisix", "needs-sidecar"],
  ["istio.io/gateway-controller", "istio", "honoured"],
  ["kgateway.dev/kgateway", "kgateway", "honoured"],
  ["io.cilium/gateway-controller", "cilium", "unsupported"],
  ["gateway.k8s.aws/alb", "aws-alb", "unsupported"],
  ["networking.gke.io/gateway", "gke", "unsupported"],
  ["example.com/gateway", undefined, "unknown"],
])("a GatewayClass of %s is served by %s, and its route is %s", (name, controller, verdict) => {
  expect(outcomeOf([...gateway(name), nearService(), httpRoute()])).toMatchObject({ controller, verdict });
});

test.each<[string, KnownObject[], string | undefined, string]>([
  ["a missing Gateway is named", [httpRoute()], undefined, "Gateway ingress/edge was not found"],
  [
    "a parent without a namespace is in the route's",
    [...traefik(), httpRoute({ spec: { parentRefs: [{ name: "edge" }] } })],
    undefined,
    "Gateway shop/edge was not found",
  ],
  ["no parent serves nothing", [...traefik(), httpRoute({ spec: parents() })], undefined, "no Gateway"],
  [
    "without its GatewayClass, a usual name is a guess",
    [...gateway("", "traefik").slice(1), httpRoute({ spec: parents("traefik") })],
    "traefik",
    "Guessed traefik",
  ],
  [
    "an annotation on the class names the controller",
    [
      ...gateway("example.com/own", "edge", { annotations: { "nearhop.dev/controller": "kong" } }),
      httpRoute(),
    ],
    "kong",
    "straight to pods",
  ],
  [
    "two Gateways of one controller agree",
    [...traefik(), ...gateway(TRAEFIK_GATEWAY, "inner"), httpRoute({ spec: parents("edge", "inner") })],
    "traefik",
    "straight to pods",
  ],
  [
    "two controllers are both judged",
    [...traefik(), ...gateway(KONG_GATEWAY, "inner"), httpRoute({ spec: parents("edge", "inner") })],
    "traefik",
    "kong serves it too",
  ],
])("%s", (_, objects, controller, words) => {
  expect(outcomeOf([...objects, nearService()])).toMatchObject({
    controller,
    text: expect.stringContaining(words),
  });
});

test.each<[string, KnownObject, string[]]>([
  [
    "each distinct Service and port is a route",
    httpRoute({ backends: [{}, {}, { port: 90 }, { name: "cart" }] }),
    ["shop/web:80", "shop/web:90", "shop/cart:80"],
  ],
  [
    "the defaults may be spelt out",
    grpcRoute({ backends: [{ group: "", kind: "Service" }] }),
    ["shop/web:80"],
  ],
  [
    "a backend may be in another namespace",
    httpRoute({ backends: [{ namespace: "bank" }] }),
    ["bank/web:80"],
  ],
  [
    "other kinds are no Service",
    httpRoute({ backends: [{ kind: "ServiceImport" }, { group: "serving.knative.dev", kind: "Service" }] }),
    [],
  ],
  ["a redirect has no backend", httpRoute({ rule: { backendRefs: undefined } }), []],
  [
    "a mesh's route is no ingress",
    httpRoute({ spec: { parentRefs: [{ kind: "Service", name: "web" }] } }),
    [],
  ],
])("%s", (_, route, backends) => {
  expect(
    planOf([route]).routes.map(({ route: { backend: b } }) => `${b.namespace}/${b.service}:${b.port}`),
  ).toEqual(backends);
});

describe("a backend in another namespace", () => {
  const fromTeam = (more = {}) =>
    httpRoute({ namespace: "team", backends: [{ namespace: "shop" }], ...more });
  const REFUSED = "unknown reference-not-granted";

  test.each<[string, KnownObject[], string]>([
    ["no grant", [], REFUSED],
    ["a grant for every Service", [grant()], SWITCHED],
    ["a grant for that Service", [grant({}, { name: "web" })], SWITCHED],
    ["a grant for another Service", [grant({}, { name: "cart" })], REFUSED],
    ["a grant for Secrets", [grant({}, { kind: "Secret" })], REFUSED],
    ["a grant to GRPCRoutes", [grant({ kind: "GRPCRoute" })], REFUSED],
    ["a grant to another namespace", [grant({ namespace: "bank" })], REFUSED],
    ["a grant that the route's own namespace wrote", [grant({}, {}, "team")], REFUSED],
  ])("with %s", (_, grants, summary) => {
    expect(summaryOf([...traefik(), nearService(), fromTeam(), ...grants])).toBe(summary);
  });

  test.each([
    ["cannot hold back the Service's own route without a grant", [], SWITCHED],
    ["can with one", [grant()], "unsafe shared-switch"],
  ])("%s", (_, grants, summary) => {
    expect(
      summaryOf([...traefik(), nearService(), httpRoute(), fromTeam({ name: "guest", ...NEVER }), ...grants]),
    ).toBe(summary);
  });
});

describe("Traefik's Gateway provider", () => {
  const INGRESS_KEY = INSTALLS.traefik.key;
  const BY_DEFAULT = [`${PROVIDER}.nativeLBByDefault=true`];

  test.each<[string, KnownObject[], StringMap]>([
    ["an HTTPRoute gets its own key", [httpRoute()], { [GATEWAY_KEY]: "true" }],
    [
      "an Ingress beside it gets the other too",
      [httpRoute(), ingress()],
      { [GATEWAY_KEY]: "true", [INGRESS_KEY]: "true" },
    ],
    [
      "an Ingress that opts out does not hold it back",
      [httpRoute(), ingress(NEVER)],
      { [GATEWAY_KEY]: "true" },
    ],
    ["nor does it hold back an Ingress", [httpRoute(NEVER), ingress()], { [INGRESS_KEY]: "true" }],
  ])("on the Service, %s", (_, routes, keys) => {
    expect(outcomeOf([...traefik(), nearService(), ...routes]).edits).toEqual({ "Service/web": keys });
  });

  test.each<[string, KnownObject[], string]>([
    ["true is on", [...traefik(), keyed("true")], "honoured through-service"],
    ["1 is on", [...traefik(), keyed("1")], "honoured through-service"],
    ["false is off", [...traefik(), keyed("false")], "opted-out switch-off"],
    [
      "case after the slash does not count",
      [...traefik(), keyed("false", "traefik.io/service.nativeLB")],
      "opted-out switch-off",
    ],
    ["a malformed value fails the backend", [...traefik(), keyed("yes")], "broken switch-value-invalid"],
    ["the Ingress provider's key is not read", [...traefik(), keyed("true", INGRESS_KEY)], SWITCHED],
    ["nor is its cookie", [...traefik(), keyed("true", `${TRAEFIK}service.sticky.cookie`)], SWITCHED],
    [
      "nor its default",
      [...traefik(["--providers.kubernetesingress.nativeLBByDefault"]), nearService()],
      SWITCHED,
    ],
    ["its own default needs no key", [...traefik(BY_DEFAULT), nearService()], "honoured through-service"],
    ["a Service can opt out of that", [...traefik(BY_DEFAULT), keyed("false")], "opted-out switch-off"],
    [
      "a headless Service is left alone",
      [...traefik(), nearService({ spec: { clusterIP: "None" } })],
      "unsafe headless",
    ],
    [
      "and fails with the key",
      [...traefik(), keyed("true", GATEWAY_KEY, { clusterIP: "None" })],
      "broken headless",
    ],
    ["3.1 is too old", [...traefik([], "v3.1.7"), nearService()], "unsafe controller-too-old"],
    ["and ignores the key", [...traefik([], "v3.1.7"), keyed("true")], "unsafe controller-too-old"],
    ["even a malformed one", [...traefik([], "v3.1.7"), keyed("yes")], "unsafe controller-too-old"],
    ["3.2 has it", [...traefik([], "v3.2.0"), nearService()], SWITCHED],
    [
      "a Traefik with no other provider is found",
      [...gateway(TRAEFIK_GATEWAY), controllerPod("traefik:v3.7.9", BY_DEFAULT), nearService()],
      "honoured through-service",
    ],
  ])("%s", (_, objects, summary) => {
    expect(summaryOf([...objects, httpRoute()])).toBe(summary);
  });

  test.each<[string, KnownObject, string]>([
    ["session persistence", httpRoute({ rule: { sessionPersistence: {} } }), "unsafe sticky-sessions"],
    ["retries", httpRoute({ rule: { retry: { attempts: 2 } } }), "unsafe tuned-balancing"],
    ["gRPC", grpcRoute(), "unsafe long-lived-connections"],
    ["gRPC that is accepted", grpcRoute({ annotations: { [ACCEPT]: "long-lived-connections" } }), SWITCHED],
    [
      "a port that the Service lacks",
      httpRoute({ backends: [{ port: 8080 }] }),
      "unsafe port-not-on-service",
    ],
  ])("a route with %s", (_, route, summary) => {
    expect(summaryOf([...traefik(), nearService(), route])).toBe(summary);
  });
});

describe("under Kong, an Ingress and an HTTPRoute share their Service's one key", () => {
  test("it is set once for both", () => {
    expect(outcomeOf([...KONG, nearService(), ingress(), httpRoute({ name: "api" })]).edits).toEqual({
      "Service/web": { [INSTALLS.kong.key]: "true" },
    });
  });

  test.each([
    [
      "the HTTPRoute",
      ingress(),
      httpRoute({ name: "api", rule: { sessionPersistence: {} } }),
      { "web>web": "unsafe shared-switch", "api>web": "unsafe sticky-sessions" },
    ],
    [
      "the Ingress",
      ingress(NEVER),
      httpRoute({ name: "api" }),
      { "web>web": "opted-out policy-never", "api>web": "unsafe shared-switch" },
    ],
  ])("%s holds back the other", (_, first, second, verdicts) => {
    const plan = planOf([...KONG, nearService(), first, second]);

    expect({ verdicts: verdictsOf(plan), edits: plan.edits }).toEqual({ verdicts, edits: [] });
  });
});

test.each([
  ["projectcontour.io/gateway-controller", "filter-would-do"],
  ["gate.haproxy.org/hug", "no-sidecar-fits"],
])("for an HTTPRoute on %s the advice is %s, since the proxy serves only Ingresses", (name, code) => {
  const { codes } = outcomeOf([...gateway(name), httpRoute(), nearService()]);
  expect(codes).toEqual(expect.arrayContaining(["no-switch", code]));
  expect(codes).not.toContain("proxy-would-do");
});
