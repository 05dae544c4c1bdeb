// The one resource that the relay changes: Envoy's ClusterLoadAssignment, the endpoints of one Service port. Pure.
import { groupBy } from "../../util/collections.js";
import type { Ranking } from "../worker/link.js";
import { contentAt, fieldsOf, fieldWith, messageOf, only, textAt, without } from "./wire.js";

const TYPE_URL = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment";
// Field numbers, from Envoy's API.
const ANY = { typeUrl: 1, value: 2 };
const ASSIGNMENT = { name: 1, localities: 2 };
const LOCALITY = { endpoints: 2, priority: 5 };
// endpoint.address.socket_address.address
const ADDRESS = [1, 1, 1, 2];

/** Contour's name for an assignment: NAMESPACE/SERVICE, and /PORT if the port has a name. Undefined for another resource. */
export function nameOf(resource: Buffer): string | undefined {
  const any = fieldsOf(resource);
  return textAt(any, [ANY.typeUrl]) === TYPE_URL ? textAt(any, [ANY.value, ASSIGNMENT.name]) : undefined;
}

/**
 * Gives each rank a priority, so that Envoy uses the first until a health check of the route's own fails it. An address
 * that the ranking does not know comes last. Returns `resource` itself if nothing changes.
 */
export function ranked(resource: Buffer, { ranks, isStrict }: Ranking): Buffer {
  const any = fieldsOf(resource);
  const assignment = fieldsOf(contentAt(any, [ANY.value]));
  const [first, ...others] = only(assignment, ASSIGNMENT.localities);
  const locality = fieldsOf(first?.content);
  // Contour writes one locality for a Service. Any other order is the control plane's own, and wins.
  if (others.length > 0 || only(locality, LOCALITY.priority).length > 0) return resource;

  const rankOf = new Map(ranks.flatMap((addresses, rank) => addresses.map((address) => [address, rank])));
  const byRank = groupBy(
    only(locality, LOCALITY.endpoints),
    ({ content }) => rankOf.get(textAt(fieldsOf(content), ADDRESS)) ?? ranks.length,
  );
  const dropsSome = isStrict && byRank.delete(ranks.length);
  if (byRank.size < 2 && !dropsSome) return resource;
  // Envoy refuses a gap in the priorities.
  const localities = [...byRank]
    .sort(([a], [b]) => a - b)
    .map(([, endpoints], priority) => [
      ...without(locality, LOCALITY.endpoints),
      ...endpoints,
      fieldWith(LOCALITY.priority, priority),
    ])
    .map((fields) => fieldWith(ASSIGNMENT.localities, messageOf(fields)));
  const value = messageOf([...without(assignment, ASSIGNMENT.localities), ...localities]);
  return messageOf([...without(any, ANY.value), fieldWith(ANY.value, value)]);
}
