// Why a route may not use a Service in another namespace. Each function gives undefined if it may.
import { allows, type GatewayRoute, type ReferenceGrant } from "../routes/gateway.js";
import type { Backend } from "../routes/index.js";
import type { ControllerInstance } from "./instance.js";

export function missingGrant(
  route: GatewayRoute,
  backend: Backend,
  grants: readonly ReferenceGrant[],
): string | undefined {
  if (grants.some((grant) => allows(grant, route, backend))) return undefined;
  return `No ReferenceGrant in ${backend.namespace} lets it use the Service ${backend.service}.`;
}

/** During a rollout, one pod that has the setting is enough. */
export function missingCrossNamespaceSetting(
  { namespace, service }: Backend,
  instance: ControllerInstance | undefined,
): string | undefined {
  const { controller, settings = [] } = instance ?? {};
  const lacking = settings.map(({ flags }) => controller?.crossNamespaceObstacle?.(flags));
  if (lacking[0] === undefined || lacking.includes(undefined)) return undefined;
  return `Without ${lacking[0]}, it may not use the Service ${namespace}/${service}.`;
}
