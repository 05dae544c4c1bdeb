import { takesClass } from "./classes.js";
import { getOrAdd, groupBy, sortedBy, uniqueBy } from "../../util/collections.js";
import {
  completed,
  findControllerProcesses,
  processesOf,
  WORKLOAD_KINDS,
  type ControllerProcess,
} from "./controller-pods.js";
import { controllerById, controllerByName } from "../controllers/index.js";
import { customDetectionKey, detectCustomController } from "./custom-routes.js";
import { detectController, detectionKey, type DiscoveredControllers } from "./ingresses.js";
import { configMapsOf, buildInstance, type ControllerInstance } from "./instance.js";
import { CONTROLLER } from "../objects/keys.js";
import type { Kind } from "../objects/kinds.js";
import { annotationOf, namespaceOf, type NamespacedName, type Pod } from "../objects/objects.js";
import type { Reason } from "../plan/reasons.js";
import { allows, isGatewayRoute, type ReferenceGrant } from "../routes/gateway.js";
import type { Backend, RouteObject } from "../routes/index.js";
import { serviceProxyConfigMap, serviceProxyProblem } from "./service-proxy.js";
import { pauseOf, sidecarIn } from "../plan/sidecars/modes.js";
import type { ClusterView } from "../objects/view.js";

/** A discovery holds until an object of one of these kinds changes. */
export const DISCOVERY_KINDS: readonly Kind[] = [
  "IngressClass",
  "IngressClassParameters",
  "Gateway",
  "GatewayClass",
  "ReferenceGrant",
  "ConfigMap",
  "Pod",
  ...WORKLOAD_KINDS,
];

export type ControllerMatch =
  | { instance: ControllerInstance; failure?: undefined; candidates?: undefined }
  | { instance?: undefined; failure: Reason; candidates: ControllerInstance[] };

/** The cluster-wide facts that every route shares, worked out once. */
export class ControllerDiscovery {
  readonly discovered: DiscoveredControllers;
  readonly serviceProxyProblem: Reason | undefined;
  readonly hasProxySidecar: boolean;
  private readonly grants: Map<string, ReferenceGrant[]>;
  private readonly byPod = new WeakMap<Pod, ControllerInstance[]>();
  private readonly matches = new Map<string, ControllerMatch>();

  constructor(private readonly view: ClusterView) {
    const classes = sortedBy(view.list("IngressClass"), ({ metadata }) => metadata.name);
    this.discovered = {
      classes: new Map(classes.map((ingressClass) => [ingressClass.metadata.name, ingressClass])),
      processes: findControllerProcesses(view),
    };
    this.hasProxySidecar = this.discovered.processes.some(
      ({ workload }) => workload.kind === "Pod" && sidecarIn(workload)?.mode === "proxy",
    );
    this.grants = groupBy(view.list("ReferenceGrant"), namespaceOf);
    this.serviceProxyProblem = serviceProxyProblem(view);
  }

  controllerFor(object: RouteObject): ControllerMatch {
    const isIngress = object.kind === "Ingress";
    return getOrAdd(this.matches, isIngress ? detectionKey(object) : customDetectionKey(object), () => {
      const detection = isIngress
        ? detectController(object, this.discovered)
        : detectCustomController(object, this.discovered, this.view);
      if (!detection.failure) return { instance: buildInstance(detection.owners, this.view) };
      return {
        ...detection,
        candidates: detection.candidates.map((owners) => buildInstance(owners, this.view)),
      };
    });
  }

  /** Without a grant such a route is not served, and must have no say in another namespace's Service. */
  isGranted(object: RouteObject, backend: Backend): boolean {
    return this.whyNotGranted(object, backend) === undefined;
  }

  whyNotGranted(object: RouteObject, backend: Backend): string | undefined {
    const { namespace, service } = backend;
    if (namespace === namespaceOf(object)) return undefined;
    if (isGatewayRoute(object)) {
      const isAllowed = (this.grants.get(namespace) ?? []).some((grant) => allows(grant, object, backend));
      return isAllowed ? undefined : `No ReferenceGrant in ${namespace} lets it use the Service ${service}.`;
    }
    const { controller, settings = [] } = this.controllerFor(object).instance ?? {};
    const lacking = settings.map(({ flags }) => controller?.crossNamespaceObstacle?.(flags));
    if (lacking[0] === undefined || lacking.includes(undefined)) return undefined;
    return `Without ${lacking[0]}, it may not use the Service ${namespace}/${service}.`;
  }

  /** The controllers in a pod, which need not exist yet. */
  processesIn(pod: Pod): ControllerProcess[] {
    const own = processesOf(pod);
    return own.map((process) => completed(process, [...own, ...this.discovered.processes]));
  }

  /** The controllers in one pod, each taken by itself. */
  instancesIn(pod: Pod | undefined): ControllerInstance[] {
    if (!pod) return [];
    const known =
      this.byPod.get(pod) ??
      this.processesIn(pod).map((process) =>
        buildInstance(
          [{ controller: process.controller, classSelector: process.classSelector, process }],
          this.view,
        ),
      );
    this.byPod.set(pod, known);
    return known;
  }

  /** The only ConfigMaps that the rules read, so that no one has to list them all. */
  configMaps(): NamespacedName[] {
    const { classes, processes } = this.discovered;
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
    const proxy = serviceProxyConfigMap(this.view);
    return uniqueBy(proxy ? [...names, proxy] : names, ({ namespace, name }) => `${namespace}/${name}`);
  }
}
