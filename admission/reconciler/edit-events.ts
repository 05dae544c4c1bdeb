import type { EventText } from "../../kube/events.js";
import {
  applyEdit,
  describeEdit,
  ownEditsOf,
  routesConcerning,
  type Edit,
  type IngressOrService,
  type PlannedRoute,
} from "../../routing/index.js";
import { purposeOf } from "../edit-purpose.js";

const EVENT_REASONS = {
  withdraw: "Withdrawn",
  switch: "Switched",
  distribution: "TopologySet",
  mark: "MarkUpdated",
};

/** What to tell an object's owner of an edit that the reconciler has made. */
export function eventFor(edit: Edit, object: IngressOrService, routes: PlannedRoute[]): EventText {
  const own = routesConcerning(object, routes);
  const changesSuspended = (version: IngressOrService): boolean =>
    Object.keys(ownEditsOf(version).suspended ?? {}).some((key) => key in edit.annotations);
  const event = (reason: string, why: string): EventText => ({
    type: "Normal",
    reason,
    message: describeEdit(edit) + why,
  });
  if (changesSuspended(object)) return event("SwitchRestored", " (its Service is well again)");
  const hold = own.find(({ resolved }) => resolved?.decision?.hold)?.resolved?.decision?.hold;
  const telling = own.find(({ verdict }) => verdict !== "no-topology") ?? own[0];
  const reason = hold?.reason ?? telling?.reasons[0];
  const why = reason ? ` (${reason.code}: ${reason.message})` : "";
  return event(
    changesSuspended(applyEdit(object, edit)) ? "SwitchSuspended" : EVENT_REASONS[purposeOf(edit)],
    why,
  );
}
