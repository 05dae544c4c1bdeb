// The ways in which a route already fails, which give it the verdict `broken`.
import { abbreviated } from "../../../util/collections.js";
import { goBoolean } from "../../objects/arguments.js";
import { identityOf } from "../../objects/objects.js";
import type { Reason } from "../../objects/reasons.js";
import { findPortOrTarget } from "../../objects/services.js";
import { clientNodeIn, endpointsFor, serviceEndpoints } from "../../topology/endpoint-choice.js";
import type { ResolvedRoute } from "../decide/path.js";
import type { KnownRoute } from "../decide/routes.js";

/** Why the route fails as things are stored; empty if it does not. */
export function failureOf(resolved: ResolvedRoute): Reason[] {
  const { route } = resolved;
  return [
    route.sidecars.refusalOf(route) ?? [],
    switchFailure(resolved),
    nativeFailure(resolved),
    refusedZones(resolved),
  ].flat();
}

function nativeFailure({ route: { native }, path }: ResolvedRoute): Reason[] {
  const isFailing = typeof native === "object" && native.code === "native-routing-fails";
  return isFailing && path.now === "pods" ? [native] : [];
}

function switchFailure({ route, enabledBy }: ResolvedRoute): Reason[] {
  const { id, switch: own, switchField } = route.instance.controller;
  const { setting } = route.switchAsStored;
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
  const cause = enabledBy ?? (route.backend.isPartlySwitched ? switchField : undefined);
  if (cause === undefined) return [];
  const fatal = route.hazards
    .filter(({ effect }) => effect === "fails")
    .map(({ code, message }) => ({
      code,
      message: `${cause} is on, and with ${id} the route fails: ${message}`,
    }));
  return fatal.length > 0 ? fatal : blackHoles(route);
}

function blackHoles(route: KnownRoute): Reason[] {
  const { hazards, service } = route;
  if (!hazards.some(({ code }) => code === "local-black-hole")) return [];
  const nodes = hazards.some(({ effect }) => effect === "dials-pods") ? [] : unservedNodes(route);
  if (nodes.length === 0) return [];
  const message = `${identityOf(service.stored)} is node-local and has no endpoint on ${abbreviated(nodes)}, so requests there are dropped.`;
  return [{ code: "local-black-hole", message }];
}

function refusedZones({ route, path }: ResolvedRoute): Reason[] {
  const { danger, doubt } = route.serviceProxy.now;
  const nodes = danger && !doubt && path.now === "cluster-ip" ? unservedNodes(route) : [];
  if (!danger || nodes.length === 0) return [];
  return [danger, { ...danger, message: `So requests through ${abbreviated(nodes)} fail.` }];
}

/** The controller's nodes from which the ClusterIP leads nowhere, though the Service has endpoints. */
function unservedNodes({
  instance,
  service,
  serviceProxy,
  backend,
  context: { view },
}: KnownRoute): string[] {
  const port = findPortOrTarget(service.stored, backend.port);
  const candidates = port ? serviceEndpoints(view, service.stored, port) : [];
  if (candidates.length === 0) return [];
  const chosenFrom = (node: string): unknown[] =>
    endpointsFor("cluster-ip", service.stored, candidates, {
      ...clientNodeIn(view, node),
      use: serviceProxy.now.use,
    });
  const nodes = new Set(instance.runningPods.flatMap(({ spec }) => spec?.nodeName ?? []));
  return [...nodes].filter((node) => chosenFrom(node).length === 0).sort();
}
