import { describe, expect, test } from "@jest/globals";
import { WorkQueue } from "../../../admission/reconciler/work-queue.js";
import type { KnownObject } from "../../../routing/cluster/view.js";
import { ObjectCache } from "../../../routing/facts/cache.js";
import { serviceFactsOf } from "../../../routing/facts/service.js";
import type { StringMap } from "../../../routing/objects/objects.js";
import type { Ingress } from "../../../routing/routes/ingress.js";
import { whyUnfiltered } from "../../../routing/sidecars/filter.js";
import { endpoint, ingress, ingressClass, slice, type IngressOptions } from "../support/objects.js";
import { install, NGINX, type Setup } from "./installs.js";
import { ACCEPT, applied, nearService, outcomeIn, planOf } from "./planning.js";

const HOST = "shop.example.com";
const nginx = (annotations: StringMap): StringMap =>
  Object.fromEntries(Object.entries(annotations).map(([name, value]) => [NGINX + name, value]));
const STICKY = nginx({ affinity: "cookie" });
const NEXT = nearService({ name: "next" });

const main = (annotations: StringMap, options?: IngressOptions) =>
  ingress({ host: HOST, annotations, ...options });
const canary = (annotations?: StringMap, options?: IngressOptions) =>
  ingress({
    name: "canary",
    host: HOST,
    backends: ["next:80"],
    annotations: { ...nginx({ canary: "true" }), ...annotations },
    ...options,
  });
const onlyDefault = ({ spec, ...rest }: Ingress): Ingress => ({
  ...rest,
  spec: { ...spec, rules: undefined },
});
const clusterOf = (objects: KnownObject[], setup?: Setup) => [
  ...install("ingress-nginx", setup),
  nearService(),
  NEXT,
  ...objects,
];

function canaryIn(objects: KnownObject[], setup?: Setup): string {
  const { verdict, codes, edits } = outcomeIn(planOf(clusterOf(objects, setup)), "canary>next");
  return edits["Ingress/canary"] ? "switched" : `${verdict} ${codes[0]}`;
}

const CATCH_ALL = [
  onlyDefault(main(STICKY, { defaultBackend: "web:80" })),
  onlyDefault(canary({}, { defaultBackend: "next:80" })),
];

describe("a canary", () => {
  // prettier-ignore
  test.each<[string, KnownObject[], string, Setup?]>([
    ["takes affinity", [main(STICKY), canary()], "unsafe sticky-sessions"],
    ["takes the protocol", [main(nginx({ "backend-protocol": "GRPC" })), canary()], "unsafe long-lived-connections"],
    ["takes retries", [main(nginx({ "proxy-next-upstream-tries": "5" })), canary()], "unsafe tuned-balancing"],
    ["takes them from another namespace", [main(STICKY, { namespace: "other" }), canary()], "unsafe sticky-sessions"],
    ["takes the affinity of the main's upstream", [main({}), ingress({ name: "sibling", annotations: STICKY }), canary()], "unsafe sticky-sessions"],
    ["takes that of the catch-all", CATCH_ALL, "unsafe sticky-sessions"],
    ["takes them under another prefix", [main({ "own.example/affinity": "cookie" }), canary({ "own.example/canary": "true" })], "unsafe sticky-sessions", { args: ["--annotations-prefix=own.example"] }],
    ["does not take the main's acceptance", [main({ ...STICKY, [ACCEPT]: "sticky-sessions" }), canary()], "unsafe sticky-sessions"],
    ["may accept for itself", [main(STICKY), canary({ [ACCEPT]: "sticky-sessions" })], "switched"],
    ["takes no hash, balancing or fallback", [main(nginx({ "upstream-hash-by": "$uri", "load-balance": "ewma", "default-backend": "x" })), canary()], "switched"],
    ["does not take the switch", [main(nginx({ "service-upstream": "true" })), canary()], "switched"],
    ["takes no affinity if legacy", [main(STICKY), canary(nginx({ "affinity-canary-behavior": "legacy" }))], "switched"],
    ["nor before 0.49", [main(STICKY), canary()], "switched", { tag: "v0.48.1" }],
    ["takes nothing from another host", [main(STICKY, { host: "other.example.com" }), canary()], "switched"],
    ["nor from another path", [main(STICKY), nearService({ name: "api" }), canary({}, { backends: ["api:80", "next:80"] })], "unsafe shared-switch"],
    ["nor from another controller", [ingressClass("other.example/x", { name: "other" }), main(STICKY, { className: "other", backends: ["x:80"] }), canary()], "switched"],
    ["is none when the key is false", [main(STICKY), canary(nginx({ canary: "false" }))], "switched"],
  ])("%s", (_rule, objects, want, setup = {}) => {
    expect(canaryIn(objects, setup)).toBe(want);
  });

  test("keeps every pod in the filter's view while its main is sticky", () => {
    const reasonUnder = (annotations: StringMap) => {
      const view = new ObjectCache(clusterOf([main(annotations), canary()]));
      return whyUnfiltered({ view, defaultPolicy: "auto" }, serviceFactsOf(NEXT, view))?.message;
    };
    expect(reasonUnder(STICKY)).toMatch(/affinity on Ingress shop\/web .* This canary inherits it\.$/);
    expect(reasonUnder({})).toBeUndefined();
  });

  test.each<[string, KnownObject[], KnownObject]>([
    ["its main", [main({}), canary()], main(STICKY)],
    ["a sibling of its main", [main({}), canary()], ingress({ name: "sibling", annotations: STICKY })],
    ["the catch-all", CATCH_ALL, onlyDefault(main({}, { defaultBackend: "web:80" }))],
  ])("is planned again when %s changes", (_what, objects, changed) => {
    const cache = new ObjectCache(clusterOf(objects));
    const queue = new WorkQueue(cache);
    queue.take();
    cache.onChange((before, after) => queue.noteChange(before, after));
    cache.put(changed);
    expect(queue.take().routeObjects.map(({ metadata }) => metadata.name)).toContain("canary");
  });

  test("has its kept facts worked out again when its main changes", () => {
    const own = canary();
    const cache = new ObjectCache(clusterOf([main({}), own]));
    expect(cache.routesOf(own)[0]?.hazards).toEqual([]);
    cache.put(main(STICKY));
    expect(cache.routesOf(own)[0]?.hazards).toMatchObject([{ code: "sticky-sessions" }]);
  });
});

test.each([
  ["lb-method", "ip_hash", "unsafe"],
  ["max-conns", "1", "unsafe"],
  ["grpc-services", "web", "bypassed"],
  ["proxy-next-upstream", "error", "bypassed"],
])("an F5 minion whose master has %s: %s is %s", (name, value, verdict) => {
  const role = "nginx.org/mergeable-ingress-type";
  const master = main({ [role]: "master", [`nginx.org/${name}`]: value }, { name: "master", backends: [] });
  const objects = [...install("f5-nginx"), nearService(), master, main({ [role]: "minion" })];
  expect(outcomeIn(planOf(objects)).verdict).toBe(verdict);
});

test("a canary without a ready pod loses nearhop's switch, so that its share goes to the main Ingress", () => {
  const switched = applied(clusterOf([main({}), canary()]));
  const outcomeWith = (...addresses: string[]) => {
    const pods = slice(
      addresses.map((address) => endpoint(address, "n1")),
      { service: "next" },
    );
    return outcomeIn(planOf([...switched, pods], { hasServer: true }), "canary>next");
  };

  expect(outcomeWith("10.0.0.1", "10.0.0.2").edits).toEqual({});
  expect(outcomeWith()).toMatchObject({
    text: expect.stringContaining("has no ready pod"),
    edits: { "Ingress/canary": { [`${NGINX}service-upstream`]: null } },
  });
  expect(canaryIn([main({}), canary(), slice([], { service: "next" })])).toBe("honoured nothing-to-gain");
});
