import { UserError } from "../util/user-error.js";
import { tryJson } from "../util/json.js";
import { controllerById } from "../routing/controllers/index.js";
import { CONTROLLER } from "../routing/objects/keys.js";
import type { Pod, StringMap } from "../routing/objects/objects.js";
import { POLICIES, type Policy } from "../routing/plan/policy.js";
import { SIDECAR_VARIABLES as VARIABLES } from "../routing/plan/sidecars/modes.js";

/** What injection tells a sidecar about its pod and the install. */
export interface SidecarIdentity {
  /** Unset when no controller is named. */
  pod?: Pod;
  serverNamespace: string;
  defaultPolicy: Policy;
}

export function identityFrom(env: NodeJS.ProcessEnv, namespace: string): SidecarIdentity {
  const policy = env[VARIABLES.defaultPolicy] ?? "auto";
  const defaultPolicy = POLICIES.find((each) => each === policy);
  if (!defaultPolicy)
    throw new UserError(`${VARIABLES.defaultPolicy} must be one of ${POLICIES.join(", ")}.`);
  return {
    pod: podFrom(env, namespace),
    serverNamespace: env[VARIABLES.serverNamespace] ?? "nearhop",
    defaultPolicy,
  };
}

/** Rebuilt from variables, so that the controller's account needs no right to read pods. */
function podFrom(env: NodeJS.ProcessEnv, namespace: string): Pod | undefined {
  const id = env[VARIABLES.controller];
  if (id === undefined) return undefined;
  if (!controllerById(id))
    throw new UserError(`${VARIABLES.controller} is ${JSON.stringify(id)}, which is not a controller id.`);
  const container = {
    name: "controller",
    image: env[VARIABLES.controllerImage],
    args: Object.values(stringsIn(env, VARIABLES.controllerArgs)),
  };
  const labels = stringsIn(env, VARIABLES.podLabels);
  return {
    kind: "Pod",
    metadata: {
      name: env[VARIABLES.podName] ?? "controller",
      namespace,
      labels,
      annotations: { [CONTROLLER]: id },
    },
    spec: { containers: [container] },
    status: { phase: "Running" },
  };
}

function stringsIn(env: NodeJS.ProcessEnv, name: string): StringMap {
  const parsed = tryJson(env[name] ?? "{}");
  const isStrings =
    typeof parsed === "object" &&
    parsed !== null &&
    Object.values(parsed).every((value) => typeof value === "string");
  if (isStrings) return parsed as StringMap;
  throw new UserError(`${name} must be a JSON array or object of strings.`);
}
