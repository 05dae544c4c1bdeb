// How users say what nearhop may touch: nearhop.dev/policy, nearhop.dev/accept and the pause.
import type { ClusterView } from "../cluster/view.js";
import type { Hazard } from "../controllers/controller.js";
import { ACCEPT, MAX_LOAD, POLICIES, POLICY, splitList, TOPOLOGY_KEYS } from "../objects/keys.js";
import {
  annotationOf,
  identityOf,
  namespaceOf,
  type ConfigMap,
  type KubeObject,
} from "../objects/objects.js";
import { isTradeOff, type Reason, type TradeOff } from "../objects/reasons.js";

export type Policy = (typeof POLICIES)[number];

export interface PolicyChoice {
  policy: Policy;
  /** False where the install's default applies. */
  isExplicit: boolean;
  /** Why the policy is `never`. Unset for any other policy. */
  refusal?: Reason;
}

/** What the annotations of a Service, of one of its routes and of their Namespaces say. Undefined if there is none. */
export function annotatedPolicyIn(
  view: ClusterView,
  service: KubeObject,
  route?: KubeObject,
): PolicyChoice | undefined {
  const own = route ? [route, service] : [service];
  let policy: Policy | undefined;
  for (const object of [...own, ...own.map((each) => view.get("Namespace", "", namespaceOf(each)))]) {
    const value = annotationOf(object, POLICY);
    if (!object || value === undefined) continue;
    if (value !== "always" && value !== "auto")
      return { policy: "never", isExplicit: true, refusal: refusalBy(object, value) };
    if (policy !== "always") policy = value;
  }
  return policy && { policy, isExplicit: true };
}

export function policyUnder(defaultPolicy: Policy, annotated: PolicyChoice | undefined): PolicyChoice {
  if (annotated || defaultPolicy !== "never")
    return annotated ?? { policy: defaultPolicy, isExplicit: false };
  const message = `The default policy is never, and no ${POLICY} annotation covers this route.`;
  return { policy: "never", isExplicit: false, refusal: { code: "policy-never", message } };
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

/** In the pause ConfigMap. Without this list, it pauses everything. */
export const PAUSED_NAMESPACES_KEY = "namespaces";

export interface Pause {
  /** Nothing at all is edited. */
  isPaused?: boolean;
  /** Nothing in these is edited, and sidecars leave their Services alone. */
  pausedNamespaces?: readonly string[];
}

export function pauseIn(configMap: Pick<ConfigMap, "data"> | undefined): Required<Pause> {
  const pausedNamespaces = splitList(configMap?.data?.[PAUSED_NAMESPACES_KEY]);
  return { isPaused: configMap !== undefined && pausedNamespaces.length === 0, pausedNamespaces };
}

export function pauses({ isPaused, pausedNamespaces }: Pause, namespace: string): boolean {
  return isPaused === true || pausedNamespaces?.includes(namespace) === true;
}
