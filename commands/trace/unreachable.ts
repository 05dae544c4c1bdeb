// What the test pods' failed connections show.
import { abbreviated, groupBy } from "../../util/collections.js";
import { readyOf, type Diagnosis, type Dial, type TraceEvidence } from "./evidence.js";
import { trustedReach } from "./sample.js";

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
    message: `Some pods are cut off: ${clauses.slice(0, 3).join("; ")}${more}. ${effectOf(evidence)}`,
    next: wasRefused
      ? "Check that those pods listen on the Service's target port, since the connections were refused."
      : "Check the pod network between those nodes: routes, firewalls and any NetworkPolicy. No annotation will mend this.",
  };
}

/** Names a node only if every pod on it failed. */
function placesCutOff(dials: Dial[]): string {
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
    : "No request failed, because they all went to the pods that can be reached.";
}

/** Where the topology picks no endpoint, a ClusterIP that does not answer is as it should be. */
function clusterIpUnreachable(evidence: TraceEvidence): Diagnosis | undefined {
  const { path, expectations } = evidence;
  const failures = trustedReach(evidence).filter(
    ({ pod, ok, from }) =>
      pod === null && !ok && expectations.some(({ node, expected }) => node === from && expected.length > 0),
  );
  const [first] = failures;
  // Requests that all succeeded through the only node there is outweigh its dial pod.
  if (!first || path !== "cluster-ip" || (expectations.length === 1 && evidence.failed === 0))
    return undefined;
  const nodes = abbreviated(failures.map(({ from }) => from).sort());
  return {
    code: "unreachable",
    message: `The ClusterIP ${first.address}, to which ${evidence.controller} sends requests, cannot be reached from ${nodes}, though the pods can.`,
    next: "Check kube-proxy, or what replaces it, on those nodes.",
  };
}
