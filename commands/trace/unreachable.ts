// What the probes' dials prove.
import { abbreviated, groupBy } from "../../util/collections.js";
import { readyOf, type Diagnosis, type TraceEvidence, type Reach } from "./evidence.js";

/**
 * Leaves out the dials that the requests disprove. A NetworkPolicy that admits the controller by its labels bars the
 * probes alone, which shows when pods answer requests though no probe reached them.
 */
export function trustedReach(evidence: TraceEvidence): readonly Reach[] {
  const { reach, landed, expectations, sent, failed, turnedAway } = evidence;
  const probed = new Set(reach.map(({ from }) => from));
  // The requests may have gone through a node that was not probed.
  if (!expectations.every(({ node }) => probed.has(node))) return reach;
  const reached = new Set(reach.filter(({ ok }) => ok).map(({ address }) => address));
  const wasServed = landed.size > 0 || (failed < sent && turnedAway === undefined);
  if (wasServed && reached.size === 0) return [];
  return reach.filter(({ address }) => reached.has(address) || !landed.has(address));
}

export function unreachable(evidence: TraceEvidence): Diagnosis | undefined {
  const ready = new Set(readyOf(evidence).map(({ address }) => address));
  const dials = trustedReach(evidence).filter(({ address }) => ready.has(address));
  const failures = dials.filter(({ ok }) => !ok);
  if (failures.length === 0) return clusterIpUnreachable(evidence);
  const pairs = Array.from(
    groupBy(dials, ({ from }) => from),
    ([from, own]) => ({ from, places: placesCutOff(own) }),
  ).filter(({ places }) => places !== "");
  const clauses = Array.from(
    groupBy(pairs, ({ places }) => places),
    ([places, own]) => `${places} cannot be reached from ${abbreviated(own.map(({ from }) => from))}`,
  );
  const more = clauses.length > 3 ? "; and more" : "";
  const wasRefused = failures.every(({ error }) => error === "refused");
  return {
    code: "unreachable",
    message: `The controller is cut off from backends: ${clauses.slice(0, 3).join("; ")}${more}. ${effectOf(evidence)}`,
    next: `${wasRefused ? "The connections were refused, so first check that those pods listen on the target port. " : ""}Check the pod network between those nodes (routes, overlay ports, firewalls) and any NetworkPolicy. No annotation will mend this. (A policy that admits only the controller's labels also bars the probes.)`,
  };
}

/** Names a node only if every pod on it failed. */
function placesCutOff(dials: Reach[]): string {
  const failures = dials.filter(({ ok }) => !ok);
  const partlyReached = new Set(dials.filter(({ ok }) => ok).map(({ node }) => node));
  const nodes = new Set(
    failures.flatMap(({ node }) => (node === null || partlyReached.has(node) ? [] : node)),
  );
  const pods = failures.flatMap(({ node, pod }) => (node !== null && nodes.has(node) ? [] : (pod ?? [])));
  return [nodes.size > 0 ? `pods on ${abbreviated([...nodes].sort())}` : "", abbreviated(pods.sort())]
    .filter(Boolean)
    .join(" and ");
}

function effectOf({ failed, sent }: TraceEvidence): string {
  return failed > 0
    ? `${failed} of ${sent} requests failed.`
    : "No request failed, since a controller that retries or keeps to near pods hides this: everything goes to the pods that answer.";
}

/** Where the topology picks no endpoint, a ClusterIP that does not answer is as it should be. */
function clusterIpUnreachable(evidence: TraceEvidence): Diagnosis | undefined {
  const { path, expectations } = evidence;
  const failures = trustedReach(evidence).filter(
    ({ pod, ok, from }) =>
      pod === null && !ok && expectations.some(({ node, expected }) => node === from && expected.length > 0),
  );
  const [first] = failures;
  // Requests that all succeeded through the only node there is outweigh its probe.
  if (!first || path !== "cluster-ip" || (expectations.length === 1 && evidence.failed === 0))
    return undefined;
  const nodes = abbreviated(failures.map(({ from }) => from).sort());
  return {
    code: "unreachable",
    message: `The ClusterIP ${first.address}, which ${evidence.controller} dials, cannot be reached from ${nodes}, though the pods can.`,
    next: "Check kube-proxy, or what replaces it, on those nodes.",
  };
}
