import { uniqueBy } from "../../util/collections.js";
import { controllerById, controllerByName } from "../controllers/index.js";
import { CONTROLLER } from "../objects/keys.js";
import { annotationOf, type NamespacedName } from "../objects/objects.js";
import type { ClusterView } from "../objects/view.js";
import { pauseOf } from "../plan/sidecars/modes.js";
import { takesClass } from "./classes.js";
import type { DiscoveredControllers } from "./ingresses.js";
import { configMapsOf } from "./instance.js";
import { serviceProxyConfigMap } from "./service-proxy.js";

/** The only ConfigMaps that the rules read, so that no one has to list them all. */
export function configMapsToRead(
  { classes, processes }: DiscoveredControllers,
  view: ClusterView,
): NamespacedName[] {
  const names = processes.flatMap((process) => configMapsOf({ controller: process.controller, process }));
  for (const ingressClass of classes.values()) {
    const controller =
      controllerById(annotationOf(ingressClass, CONTROLLER)) ??
      processes.find(({ classSelector }) => takesClass(classSelector, ingressClass))?.controller ??
      controllerByName(ingressClass.spec?.controller);
    if (!controller) continue;
    for (const process of [
      undefined,
      ...processes.filter((candidate) => candidate.controller === controller),
    ]) {
      names.push(...configMapsOf({ controller, process, ingressClass }));
    }
  }
  names.push(
    ...processes.flatMap(({ workload }) => (workload.kind === "Pod" ? (pauseOf(workload) ?? []) : [])),
  );
  const proxy = serviceProxyConfigMap(view);
  return uniqueBy(proxy ? [...names, proxy] : names, ({ namespace, name }) => `${namespace}/${name}`);
}
