import { expect, test } from "@jest/globals";
import { scopeAround } from "../../../routing/facts/affected.js";
import { ObjectCache } from "../../../routing/facts/cache.js";
import type { Service, StringMap } from "../../../routing/objects/objects.js";
import { decide } from "../../../routing/plan/plan.js";
import { ingress } from "../support/objects.js";
import { install, NGINX } from "./installs.js";
import { nearService, OPTIONS, outcomeIn, planOf } from "./planning.js";

const ON = { [`${NGINX}service-upstream`]: "true" };

test.each<[string, StringMap, StringMap, Service["spec"], string]>([
  ["follows its main's switch", ON, {}, {}, "honoured"],
  ["ignores its own", {}, ON, {}, "needs-sidecar"],
  ["fails by its main's if it is headless", ON, {}, { clusterIP: "None" }, "broken"],
])("a canary of Traefik's ingress-nginx provider %s", (_rule, onMain, onCanary, spec, verdict) => {
  const host = "shop.example.com";
  const annotations = { [`${NGINX}canary`]: "true", ...onCanary };
  const plan = planOf([
    ...install("traefik-nginx"),
    nearService(),
    nearService({ name: "next", spec }),
    ingress({ host, annotations: onMain }),
    ingress({ name: "canary", host, backends: ["next:80"], annotations }),
  ]);
  const outcome = outcomeIn(plan, "canary>next");
  expect([outcome.verdict, outcome.edits["Ingress/canary"]]).toEqual([verdict, undefined]);
});

test.each<[string, Service["spec"], string]>([
  ["is switched beside a plain canary", {}, "bypassed dials-pods"],
  ["is held back by a headless canary", { clusterIP: "None" }, "unsafe shared-switch"],
  ["is held back by a node-local canary", { internalTrafficPolicy: "Local" }, "unsafe shared-switch"],
])("its main Ingress %s, whichever object is planned for", (_rule, spec, want) => {
  const host = "shop.example.com";
  const [main, next] = [ingress({ host }), nearService({ name: "next", spec })];
  const canary = ingress({
    name: "canary",
    host,
    backends: ["next:80"],
    annotations: { [`${NGINX}canary`]: "true" },
  });
  const objects = [...install("traefik-nginx"), nearService(), next, main, canary];

  const { verdict, codes, edits } = outcomeIn(planOf(objects));

  expect(`${verdict} ${codes[0]}`).toBe(want);
  expect(Object.keys(edits)).toEqual(verdict === "bypassed" ? ["Ingress/web"] : []);
  const view = new ObjectCache(objects);
  for (const changed of [main, canary, next]) {
    const scope = scopeAround(view, [changed]);
    expect(scope.routeObjects).toContain(main);
    expect(decide(view, OPTIONS, scope).edits()).toEqual(planOf(objects).edits);
  }
});
