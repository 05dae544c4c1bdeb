// What a cluster would hold once some manifests are applied to it.
import {
  annotationOf,
  distributionOf,
  formatMark,
  hasAutoHints,
  LEGACY_CLASS,
  MANAGED,
  NAMESPACE_NAME_LABEL,
  namespaceOf,
  ownEditsOf,
  type Ingress,
  type IngressOrService,
  type KnownObject,
  type Service,
} from "../routing/index.js";
import type { ObjectCache } from "./cache.js";

export interface Declared {
  objects: readonly KnownObject[];
  /** Whether nearhop's own edits stay on them, as they do through an apply. */
  keepsEdits: boolean;
}

/** Each object replaces its live one, and keeps the fields that the API server added. A second call changes nothing. */
export function layOver(cache: ObjectCache, { objects, keepsEdits }: Declared): void {
  for (const object of objects) {
    const live = cache.get(object.kind, namespaceOf(object), object.metadata.name);
    const merged = live ? withServerFields(object, live) : object;
    if (merged.kind === "Service" && live?.kind === "Service")
      putService(cache, keepsEdits ? withEdits(merged, live) : merged, live);
    else if (merged.kind === "Ingress" && live?.kind === "Ingress")
      cache.put(withClass(keepsEdits ? withEdits(merged, live) : merged, live));
    else cache.put(merged);
  }
}

function withServerFields(object: KnownObject, live: KnownObject): KnownObject {
  const { uid, creationTimestamp } = live.metadata;
  const metadata = { ...object.metadata, uid, creationTimestamp };
  if (object.kind === "Namespace")
    metadata.labels = { ...metadata.labels, [NAMESPACE_NAME_LABEL]: metadata.name };
  return { ...object, ...("status" in live && { status: live.status }), metadata } as KnownObject;
}

/** The default class is written into an Ingress when it is created. */
function withClass(ingress: Ingress, live: Ingress): Ingress {
  if (ingress.spec?.ingressClassName ?? annotationOf(ingress, LEGACY_CLASS)) return ingress;
  return { ...ingress, spec: { ...ingress.spec, ingressClassName: live.spec?.ingressClassName } };
}

/** A value that the manifest declares is the user's from then on. */
function withEdits<T extends IngressOrService>(object: T, live: T): T {
  const own = ownEditsOf(live);
  const annotations = Object.fromEntries(
    Object.entries(own.annotations).filter(([key]) => annotationOf(object, key) === undefined),
  );
  const trafficDistribution = distributionOf(object) === undefined ? own.trafficDistribution : undefined;
  const mark = formatMark({ ...own, annotations, trafficDistribution });
  if (mark === undefined) return object;
  return {
    ...object,
    metadata: {
      ...object.metadata,
      annotations: { ...annotations, [MANAGED]: mark, ...object.metadata.annotations },
    },
    spec: { ...object.spec, ...(trafficDistribution && { trafficDistribution }) },
  };
}

function putService(cache: ObjectCache, service: Service, live: Service): void {
  const { clusterIP, ipFamilies } = service.spec?.type === "ExternalName" ? {} : (live.spec ?? {});
  const spec = { ipFamilies, ...service.spec, clusterIP: service.spec?.clusterIP || clusterIP };
  if (hintsAskedBy(service) === hintsAskedBy(live)) {
    cache.put({ ...service, spec });
    return;
  }
  // The live hints are for the old value. Those of a Service without a uid are worked out, as for a file.
  cache.put({ ...service, metadata: { ...service.metadata, uid: undefined }, spec });
  for (const slice of [...cache.slicesOf(namespaceOf(service), service.metadata.name)])
    cache.put({
      ...slice,
      endpoints: slice.endpoints?.map((endpoint) => ({ ...endpoint, hints: undefined })),
    });
}

function hintsAskedBy(service: Service): string | undefined {
  return hasAutoHints(service) ? "Auto" : distributionOf(service);
}
