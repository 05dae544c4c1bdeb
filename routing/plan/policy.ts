// Reads the annotations nearhop.dev/policy and nearhop.dev/accept.
import type { Hazard } from "../controllers/controller.js";
import { ACCEPT, MAX_LOAD, POLICY, splitList, TOPOLOGY_KEYS } from "../objects/keys.js";
import { annotationOf, identityOf, namespaceOf, type KubeObject } from "../objects/objects.js";
import { isTradeOff, type Reason, type TradeOff } from "./reasons.js";
import type { ClusterView } from "../objects/view.js";

/** Strongest first. */
export const POLICIES = ["never", "always", "auto"] as const;
export type Policy = (typeof POLICIES)[number];

export interface PolicyChoice {
  policy: Policy;
  /** False where the install's default applies. */
  isExplicit: boolean;
  /** Why the policy is `never`. Unset for any other policy. */
  refusal?: Reason;
}

/** The policy for a route or Service, given the objects that may annotate it. */
function policyOf(objects: (KubeObject | undefined)[], fallback: Policy): PolicyChoice {
  let policy: Policy | undefined;
  for (const object of objects) {
    const value = annotationOf(object, POLICY);
    if (!object || value === undefined) continue;
    if (value === "always" || value === "auto") {
      if (policy !== "always") policy = value;
      continue;
    }
    return { policy: "never", isExplicit: true, refusal: refusalBy(object, value) };
  }
  if (policy || fallback !== "never") return { policy: policy ?? fallback, isExplicit: policy !== undefined };
  const message = `The default policy is never, and no ${POLICY} annotation covers this route.`;
  return { policy: "never", isExplicit: false, refusal: { code: "policy-never", message } };
}

/** For a Service, or for one of its routes: by their annotations and those of their Namespaces. */
export function policyIn(
  { view, defaultPolicy }: { view: ClusterView; defaultPolicy: Policy },
  service: KubeObject,
  route?: KubeObject,
): PolicyChoice {
  const objects = route ? [route, service] : [service];
  const namespaces = objects.map((object) => view.get("Namespace", "", namespaceOf(object)));
  return policyOf([...objects, ...namespaces], defaultPolicy);
}

/** Whether a change to a Namespace alters what it says of its routes and Services. */
export function changesNamespaceRules(
  before: KubeObject | undefined,
  after: KubeObject | undefined,
): boolean {
  return [POLICY, MAX_LOAD, TOPOLOGY_KEYS].some(
    (key) => annotationOf(before, key) !== annotationOf(after, key),
  );
}

function refusalBy(object: KubeObject, value: string): Reason {
  if (value === "never")
    return { code: "policy-never", message: `${identityOf(object)} has ${POLICY}: never.` };
  // It may be a misspelt "never", so the careful reading is to change nothing.
  return {
    code: "bad-annotation",
    message: `${POLICY} on ${identityOf(object)} is ${JSON.stringify(value)}, not auto, always or never, so it counts as never.`,
  };
}

export function accepts(objects: KubeObject[], code: TradeOff): boolean {
  return objects.some((object) => splitList(annotationOf(object, ACCEPT)).includes(code));
}

export interface Acceptance {
  /** Those that still hold the route back. */
  hazards: Hazard[];
  notes: Reason[];
}

/** `objects` are the route's own and its Service. */
export function afterAcceptance(hazards: Hazard[], objects: KubeObject[]): Acceptance {
  const acceptance: Acceptance = { hazards, notes: [] };
  for (const object of objects) {
    for (const code of splitList(annotationOf(object, ACCEPT))) {
      if (isTradeOff(code)) {
        acceptance.hazards = acceptance.hazards.filter((hazard) => hazard.code !== code);
        continue;
      }
      acceptance.notes.push({
        code: "bad-annotation",
        message: `${ACCEPT} on ${identityOf(object)} lists ${JSON.stringify(code)}, which is not a trade-off.`,
      });
    }
  }
  return acceptance;
}
