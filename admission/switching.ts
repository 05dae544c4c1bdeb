// The webhook's part for Ingresses and Services: plan as if the object were stored, and edit it alone.
import { ApiError } from "../cluster/api/errors.js";
import { ObjectCache } from "../cluster/cache.js";
import { Overlay } from "../cluster/overlay.js";
import type { PlanOptions } from "../routing/planning/assessment.js";
import { uniqueBy } from "../routing/collections.js";
import { applyEdit, describeEdit, type Edit, type Editable } from "../routing/edits.js";
import { MANAGED } from "../routing/keys.js";
import { localityOf } from "../routing/topology/locality.js";
import { formatMark, ownEditsOf } from "../routing/mark.js";
import { annotationOf, identityOf, namespaceOf, type Service } from "../routing/objects.js";
import { plan, type PlannedRoute } from "../routing/plan.js";
import type { Reason, ReasonCode } from "../routing/reasons.js";
import { backendsOf } from "../routing/routes.js";
import { scopeAround } from "../routing/planning/scope.js";
import { FINDINGS } from "../routing/verdict.js";
import type { Metrics } from "./metrics.js";
import type { Outcome, ReviewRequest } from "./review.js";
import type { World } from "./world.js";

/** Mistakes in what the user wrote, worth a warning whatever the verdict. */
const MISTAKES: readonly ReasonCode[] = ["bad-annotation", "bad-topology-keys", "switch-on-wrong-object"];
/** True of the route, but no news to whoever writes it. */
const UNREMARKABLE: readonly ReasonCode[] = [
  "dials-pods",
  "distribution-missing",
  "through-service",
  "settings-unknown",
];

export async function reviewEditable(
  request: ReviewRequest,
  world: World,
  metrics: Metrics,
): Promise<Outcome> {
  const sent = withMarkRestored(request);
  const object = identified(sent, request);
  const services = await fetchMissingServices(object, world).catch((error: unknown) => {
    if (!(error instanceof ApiError)) throw error;
  });
  if (!services) {
    metrics.skips.inc({ reason: "lookup-failed" });
    return { warnings: ["a Service could not be read in time, so this object is left to the reconciler."] };
  }
  const view = new Overlay(world.cache, new ObjectCache([object, ...services]));
  const name = { namespace: namespaceOf(object), name: object.metadata.name };
  const scope = object.kind === "Service" ? scopeAround(view, [], [name]) : scopeAround(view, [object], []);
  const { routes, edits } = plan(view, optionsFor(request, object, world), scope, world.cache.survey);

  const edit = edits.find(
    (each) => each.kind === object.kind && each.namespace === name.namespace && each.name === name.name,
  );
  const own = routes.filter(
    ({ route }) => route.object === object || (!route.unknown && route.service.stored === object),
  );
  if (!request.dryRun) metrics.countReview(edit, own);
  return { edited: edit ? applyEdit(sent, edit) : sent, warnings: warningsFor(object, edit, own) };
}

/**
 * Terraform removes the annotations that it did not write, but cannot see the switches, which would then be nobody's.
 * `kubectl replace` is different: whatever it sends is in the user's file.
 */
function withMarkRestored({ object, oldObject, options }: ReviewRequest): Editable {
  const sent = object as Editable;
  const mark = annotationOf((oldObject ?? undefined) as Editable | undefined, MANAGED);
  if (
    mark === undefined ||
    annotationOf(sent, MANAGED) !== undefined ||
    options?.fieldManager === "kubectl-replace"
  )
    return sent;
  const withMark = (text: string): Editable =>
    applyEdit(sent, { annotations: { [MANAGED]: text }, spec: {} });
  const stillOwn = formatMark(ownEditsOf(withMark(mark)));
  return stillOwn === undefined ? sent : withMark(stillOwn);
}

/** The object may lack its namespace, and under generateName its name. */
function identified(sent: Editable, request: ReviewRequest): Editable {
  const metadata = {
    ...sent.metadata,
    name: sent.metadata.name || "(new)",
    namespace: request.namespace ?? sent.metadata.namespace ?? "default",
  };
  if (request.operation === "CREATE") Object.assign(metadata, { creationTimestamp: null, uid: undefined });
  return { ...sent, kind: request.kind?.kind, metadata } as Editable;
}

/** One `kubectl apply` can send a Service and its Ingress faster than the watch delivers the Service. */
async function fetchMissingServices(object: Editable, world: World): Promise<Service[]> {
  if (object.kind === "Service") return [];
  const missing = uniqueBy(backendsOf(object), ({ service }) => service).filter(
    ({ namespace, service }) => !world.cache.get("Service", namespace, service),
  );
  const fetched = await Promise.all(
    missing.map(({ namespace, service }) => world.fetchService(namespace, service)),
  );
  return fetched.filter((service) => service !== undefined);
}

/** A replace drops the mark, but what was adopted stays adopted. */
function optionsFor({ oldObject }: ReviewRequest, object: Editable, { planOptions }: World): PlanOptions {
  const { isAdopted } = planOptions;
  if (!isAdopted || !oldObject || annotationOf(oldObject as Editable, MANAGED) === undefined)
    return planOptions;
  const wasSwitched = (each: Parameters<typeof isAdopted>[0]): boolean =>
    object.kind === "Service"
      ? backendsOf(each).some(({ service }) => service === object.metadata.name)
      : identityOf(each) === identityOf(object);
  return { ...planOptions, isAdopted: (each) => isAdopted(each) || wasSwitched(each) };
}

function warningsFor(object: Editable, edit: Edit | undefined, routes: PlannedRoute[]): string[] {
  const isWorthSaying = ({ verdict }: PlannedRoute, { code }: Reason): boolean => {
    if (MISTAKES.includes(code)) return true;
    if (code === "pooled-connections" || code === "lost-health-checks") return edit !== undefined;
    return FINDINGS.includes(verdict) && !UNREMARKABLE.includes(code);
  };
  const reasons = [
    ...(object.kind === "Service" ? localityOf(object, [], []).notes : []),
    ...routes.flatMap((route) => route.reasons.filter((reason) => isWorthSaying(route, reason))),
  ];
  return [
    ...(edit ? [describeEdit(edit)] : []),
    ...reasons.map(({ code, message }) => `${code}: ${message}`),
  ];
}
