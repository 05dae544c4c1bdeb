import type { KnownRoute } from "./assessment.js";
import { abbreviated } from "../collections.js";
import { goBoolean } from "../controllers/flags.js";
import { candidatesOf, chooseLikeKubeProxy } from "../topology/endpoint-choice.js";
import { identityOf } from "../objects.js";
import type { Reason } from "../reasons.js";
import { findPortOrTarget } from "../services.js";
import type { Standing } from "../verdict.js";
import { vantageOf } from "../view.js";

/** Why the route fails with its switch as it is stored; empty if it does not. */
export function failureOf({ route, decider }: Standing): Reason[] {
  const { id, switch: own, switchField } = route.installation.controller;
  const { setting } = route.stored;
  const isIgnored = route.hazards.some(
    ({ code, effect }) => code === "controller-too-old" && effect !== "fails",
  );
  if (own?.isStrict && setting && goBoolean(setting.value) === undefined && !isIgnored) {
    const where = `${setting.key} on ${identityOf(setting.object)}`;
    return [
      {
        code: "switch-value-invalid",
        message: `${where} is ${JSON.stringify(setting.value)}, so ${id} drops the route.`,
      },
    ];
  }
  const cause = decider.stored.cause ?? (route.backend.isPartlySwitched ? switchField : undefined);
  if (cause === undefined) return [];
  const fatal = route.hazards
    .filter(({ effect }) => effect === "fails")
    .map(({ code, message }) => ({
      code,
      message: `${cause} is on, and with ${id} the route fails: ${message}`,
    }));
  return fatal.length > 0 ? fatal : blackHoles(route);
}

/** Controller pods whose node has no endpoint of a node-local Service that has some elsewhere. */
function blackHoles({ hazards, installation, service, backend, context: { view } }: KnownRoute): Reason[] {
  const port =
    hazards.some(({ code }) => code === "local-black-hole") && findPortOrTarget(service.stored, backend.port);
  if (!port || hazards.some(({ effect }) => effect === "dials-pods")) return [];
  const candidates = candidatesOf(view.slicesOf(backend.namespace, backend.service), port);
  if (candidates.length === 0) return [];
  const nodes = [...new Set(installation.runningPods.flatMap(({ spec }) => spec?.nodeName ?? []))].filter(
    (node) => chooseLikeKubeProxy(service.stored, candidates, vantageOf(view, node)).length === 0,
  );
  if (nodes.length === 0) return [];
  const message = `${identityOf(service.stored)} is node-local and has no endpoint on ${abbreviated(nodes.sort())}, so requests there are dropped.`;
  return [{ code: "local-black-hole", message }];
}
