// What a sidecar decides from. The sidecar reads it from its variables, and the plan from the same variables in its pod.
import { UserError } from "../../util/errors.js";
import { tryJson } from "../../util/json.js";
import { controllerById } from "../controllers/index.js";
import type { ClusterFacts } from "../facts/cluster.js";
import { accepts, annotatedPolicyIn, policyUnder, type Policy, type PolicyChoice } from "../facts/policy.js";
import { isRouted } from "../facts/service.js";
import { CONTROLLER, INSTALL_NAME, POLICIES, splitList, ZONE_LABEL } from "../objects/keys.js";
import { namespaceOf, type KubeObject, type Pod, type Service, type StringMap } from "../objects/objects.js";
import { SIDECAR_VARIABLES as VARIABLES, sidecarContainerOf } from "../objects/sidecar.js";
import { asksForZoneAlone, loadCapOf, OVERLOAD_FACTOR, type LoadCap } from "../topology/load-cap/max-load.js";

type Variables = Readonly<Record<string, string | undefined>>;

/** What injection told a sidecar about its pod and the install. It holds until the pod is replaced. */
export interface SidecarInput {
  /** Unset when no controller is named. */
  pod?: Pod;
  serverNamespace: string;
  defaultPolicy: Policy;
  /** The requests that the service proxy did not meet when the pod was injected. */
  unmetAsks?: readonly string[];
}

export function sidecarInputFrom(variables: Variables, namespace: string): SidecarInput {
  const policy = variables[VARIABLES.defaultPolicy] ?? "auto";
  const defaultPolicy = POLICIES.find((each) => each === policy);
  if (!defaultPolicy)
    throw new UserError(`${VARIABLES.defaultPolicy} must be one of ${POLICIES.join(", ")}.`);
  return {
    pod: podFrom(variables, namespace),
    serverNamespace: variables[VARIABLES.serverNamespace] ?? INSTALL_NAME,
    defaultPolicy,
    unmetAsks: splitList(variables[VARIABLES.unmetAsks]),
  };
}

/** The input of the sidecar in this pod; undefined if it would refuse to start. */
export function sidecarInputOf(pod: Pod): SidecarInput | undefined {
  const { env = [] } = sidecarContainerOf(pod) ?? {};
  // As the kubelet does, which reads $$ as $.
  const variables = Object.fromEntries(env.map(({ name, value }) => [name, value?.replaceAll("$$", "$")]));
  try {
    return sidecarInputFrom({ ...variables, [VARIABLES.podName]: pod.metadata.name }, namespaceOf(pod));
  } catch (error) {
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/** Rebuilt from variables, so that the controller's account needs no right to read pods. */
function podFrom(variables: Variables, namespace: string): Pod | undefined {
  const id = variables[VARIABLES.controller];
  if (id === undefined) return undefined;
  if (!controllerById(id))
    throw new UserError(`${VARIABLES.controller} is ${JSON.stringify(id)}, which is not a controller id.`);
  const container = {
    name: "controller",
    image: variables[VARIABLES.controllerImage],
    args: Object.values(stringsIn(variables, VARIABLES.controllerArgs)),
  };
  const labels = stringsIn(variables, VARIABLES.podLabels);
  return {
    kind: "Pod",
    metadata: {
      name: variables[VARIABLES.podName] ?? "controller",
      namespace,
      labels,
      annotations: { [CONTROLLER]: id },
    },
    spec: { containers: [container] },
    status: { phase: "Running" },
  };
}

function stringsIn(variables: Variables, name: string): StringMap {
  const parsed = tryJson(variables[name] ?? "{}");
  const isStrings =
    typeof parsed === "object" &&
    parsed !== null &&
    Object.values(parsed).every((value) => typeof value === "string");
  if (isStrings) return parsed as StringMap;
  throw new UserError(`${name} must be a JSON array or object of strings.`);
}

/** What a sidecar decides from. The plan builds the same, to tell what a running sidecar does. */
export interface SidecarContext extends Omit<SidecarInput, "serverNamespace"> {
  view: ClusterFacts;
  /** It leaves the Services in these alone. */
  pausedNamespaces?: readonly string[];
}

const DEFAULT_CAP: LoadCap = { factor: OVERLOAD_FACTOR, keys: [ZONE_LABEL], isDefault: true };

/** The cap that a sidecar keeps for a Service, which has its Namespace's keys. All its routes share one set of endpoints. */
export function sidecarCapOf({ view, defaultPolicy }: SidecarContext, service: Service): LoadCap | undefined {
  const { cap } = loadCapOf(service, view);
  if (cap || !asksForZoneAlone(service)) return cap;
  const lifts = (object: KubeObject, annotated: PolicyChoice | undefined): boolean =>
    accepts([object, service], "overload") || policyUnder(defaultPolicy, annotated).policy === "always";
  for (const { object, annotatedPolicy } of view.routesTo(service))
    if (!lifts(object, annotatedPolicy)) return DEFAULT_CAP;
  return isRouted(service, view) || lifts(service, annotatedPolicyIn(view, service))
    ? undefined
    : DEFAULT_CAP;
}
