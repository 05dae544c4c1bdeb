import { describe, expect, test } from "@jest/globals";
import { diagnose } from "../../../commands/trace/diagnosis.js";
import { evidenceOf, type Situation } from "./situations.js";

const NEAR = { n1a: 200, n2a: 0 };
const EVEN = { n1a: 100, n2a: 100 };
const NOWHERE = { n1a: 0, n2a: 0 };
const PLAIN: Partial<Situation> = { path: "pods", request: undefined, picks: { n1: ["n1a", "n2a"] } };
const BOTH_NEAR = { picks: { n1: ["n1a", "n1b"] } };
const TWO_CONTROLLERS = { picks: { n1: ["n1a"], n2: ["n2a"] } };
const LOCAL = { isNodeLocal: true, request: "internalTrafficPolicy: Local" };
const ALL_CUT = ["n1>n1a", "n1>n2a", "n1>ClusterIP"];

/** A rule, the situation, the only diagnoses, and words that they must hold. */
type Row = [string, Situation, string, string?];

function check(rows: Row[]): void {
  test.each(rows.map(([rule, situation, codes, words = ""]) => ({ rule, situation, codes, words })))(
    "$rule",
    ({ situation, codes, words }) => {
      const diagnoses = diagnose(evidenceOf(situation));
      expect(diagnoses.map(({ code }) => code).join(" ")).toBe(codes);
      expect(
        diagnoses.map(({ message, next, command = "" }) => `${message} ${next} ${command}`).join(" "),
      ).toContain(words);
    },
  );
}

// prettier-ignore
describe("every request lands on one pod", () => check([
  ["it is the one that the topology picks", { landed: NEAR }, "honoured"],
  ["a sidecar picks it", { landed: NEAR, path: "filter" }, "honoured"],
  ["the other cannot be reached", { ...PLAIN, landed: NEAR, cut: ["n1>n2a"] }, "unreachable", "pods on n2 cannot be reached from n1"],
  ["a cut that mimics the topology is not taken for it", { landed: NEAR, path: "pods", cut: ["n1>n2a"] }, "unreachable", "No annotation"],
  ["the other can be reached", { ...PLAIN, landed: NEAR }, "pinned", "a hash, a cookie or a cache"],
  ["without probes a cut is not ruled out", { ...PLAIN, landed: NEAR, probed: [] }, "pinned", "may be unreachable"],
  ["a known stickiness is named", { landed: NEAR, path: "pods", stickiness: "upstream-hash-by." }, "pinned", "upstream-hash-by"],
  ["it is a far one, through the ClusterIP", { landed: { n1a: 0, n2a: 200 } }, "pinned", "no longer picks"],
  ["it is one of two near ones", { ...BOTH_NEAR, landed: { n1a: 190, n1b: 10 } }, "pinned", "95% of requests landed on n1a"],
  ["it is not ready", { landed: { n1a: 0, n2a: 200 }, unready: ["n2a"] }, "unready-pod-answers", "n2a is not ready"],
  ["it is the only ready one", { ...PLAIN, landed: NEAR, unready: ["n2a"], cut: ["n1>n2a"] }, "no-topology", "1 of its 1"],
  ["it is draining, and all that is left", { landed: { n1a: 200 }, unready: ["n1a"] }, "inconclusive", "rules out no"],
  ["the measurement outweighs settings that predict a bypass", { landed: NEAR, path: "pods" }, "honoured", "settings say otherwise"],
  ["but not without probes", { landed: NEAR, path: "pods", probed: [] }, "pinned", "may be unreachable"],
  ["five requests prove nothing", { ...PLAIN, landed: { n1a: 5, n2a: 0 } }, "inconclusive"],
  ["a thousand requests on one connection are one sample", { ...BOTH_NEAR, landed: { n1a: 1000, n1b: 0 }, connections: 1 }, "inconclusive"],
  ["only that pod says its name", { ...PLAIN, landed: { n1a: 100, n2a: 0 }, untold: 100 }, "unidentified inconclusive", "100 of 200"],
]));

// prettier-ignore
describe("requests land on far pods", () => check([
  ["the controller dials pods", { landed: EVEN, path: "pods" }, "bypassed", "50% of requests"],
  ["the Service asks for nothing", { ...PLAIN, landed: EVEN }, "no-topology"],
  ["some old connections remain", { landed: { n1a: 170, n2a: 30 } }, "pinned"],
  ["about half of the connections are old", { landed: { n1a: 94, n2a: 106 } }, "pinned"],
  ["they take strict turns despite the switch", { landed: EVEN }, "bypassed", "is set up to follow"],
  ["they spread over many pods despite the switch", { landed: { n1a: 55, n2a: 45, n3a: 52, n4a: 48 } }, "bypassed"],
  ["the route is opted out", { landed: EVEN, path: "pods", optOut: "The policy is never." }, "bypassed", "opt this route out. The policy is never."],
  ["a sidecar does not act", { landed: EVEN, path: "filter", widenedIn: [] }, "bypassed", "is set up to follow"],
  ["a sidecar cannot be asked", { landed: EVEN, path: "xds" }, "bypassed", "could not be asked"],
  ["a sidecar gives way", { landed: { n1a: 0, n2a: 200 }, path: "filter", widenedIn: [{ kind: "Pod", metadata: { name: "edge" } }] }, "giving-way", "the sidecar in edge"],
  ["the keys go beyond kube-proxy", { landed: EVEN, expectations: [{ node: "n1", asked: ["n1a"], expected: ["n1a", "n2a"] }] }, "bypassed", "cannot enforce"],
  ["a bypass hides a Local policy's gap", { ...LOCAL, landed: { n2a: 200 }, path: "pods", picks: { n1: [] } }, "bypassed"],
  ["a bypass and a cut are both told", { landed: { ...EVEN, n3a: 0 }, path: "pods", cut: ["n1>n3a"] }, "unreachable bypassed"],
  ["one of them is not ready", { ...PLAIN, landed: EVEN, unready: ["n2a"] }, "unready-pod-answers", "controller's log"],
]));

// prettier-ignore
describe("behind a load balancer", () => check([
  ["it reaches one controller pod with one near backend", { ...TWO_CONTROLLERS, landed: NEAR }, "inconclusive", "--url"],
  ["it reaches one with two", { picks: { n1: ["n1a", "n1b"], n2: ["n2a"] }, landed: { n1a: 120, n1b: 80, n2a: 0 } }, "inconclusive"],
  ["it reaches both", { ...TWO_CONTROLLERS, landed: EVEN }, "inconclusive", "n1-address on n1, n2-address on n2"],
  ["a filter that does nothing lands the same", { ...TWO_CONTROLLERS, landed: EVEN, path: "filter" }, "inconclusive"],
  ["a pod that is far from both gets nothing", { ...TWO_CONTROLLERS, landed: { ...EVEN, n3a: 0 } }, "honoured", "none on n3a"],
  ["a bypass lands the same, and is not called honoured", { ...TWO_CONTROLLERS, landed: EVEN, path: "pods" }, "bypassed", "do not show it"],
  ["a cut from the other controller pod counts", { ...TWO_CONTROLLERS, landed: EVEN, cut: ["n2>n1a"] }, "unreachable", "from n2"],
  ["so does a gap on its node", { ...LOCAL, picks: { n1: ["n1a"], n3: [] }, landed: NEAR, cut: ["n3>ClusterIP"] }, "no-local-endpoint", "for n3"],
  ["the controller's pods are not known", { landed: EVEN, picks: {} }, "inconclusive"],
]));

// prettier-ignore
describe("requests fail", () => check([
  ["no local endpoint is not a network fault", { ...LOCAL, landed: { n2a: 0 }, picks: { n1: [] }, failed: 20, cut: ["n1>ClusterIP"] }, "no-local-endpoint", "PreferSameNode"],
  ["strict keys leave a gap", { landed: { n2a: 0 }, path: "filter", picks: { n1: [] }, failed: 20 }, "no-local-endpoint", "end the keys with *"],
  ["no pod is ready anywhere", { ...LOCAL, landed: { n1a: 0 }, unready: ["n1a"], picks: { n1: [] }, failed: 20 }, "requests-fail", "no ready endpoint"],
  ["a cut without retries", { ...PLAIN, landed: { n1a: 100, n2a: 0 }, failed: 100, cut: ["n1>n2a"] }, "unreachable", "100 of 200 requests failed"],
  ["everything is cut", { ...PLAIN, landed: NOWHERE, failed: 20, cut: ALL_CUT }, "unreachable", "pods on n1, n2"],
  ["only the ClusterIP is cut", { landed: NOWHERE, failed: 20, cut: ["n1>ClusterIP"] }, "unreachable", "kube-proxy"],
  ["nothing explains it", { landed: NEAR, failed: 3 }, "requests-fail", "3 of 203"],
]));

const WIDENING = { path: "filter" as const, widening: ["opt out"] };

// prettier-ignore
describe("a pod answers with errors", () => check([
  ["it is the only near one", { ...WIDENING, landed: NEAR, failedOn: { n1a: 200 } }, "requests-fail", "all on n1a, the only near pod. Stop keeping this Service's requests near, so that its other pods take them too. kubectl opt out"],
  ["so is its neighbour", { ...WIDENING, ...BOTH_NEAR, landed: { n1a: 9, n1b: 9, n2a: 0 }, failedOn: { n1a: 9, n1b: 9 } }, "requests-fail", "n1a, n1b, the only near pods. Stop"],
  ["its neighbour is well", { ...WIDENING, ...BOTH_NEAR, landed: { n1a: 9, n1b: 9, n2a: 0 }, failedOn: { n1b: 9 } }, "requests-fail", "kubectl -n shop delete pod/n1b"],
  ["nothing keeps requests near", { ...PLAIN, landed: EVEN, failedOn: { n2a: 100 } }, "requests-fail", "100 of 200 requests failed, all on n2a. Delete n2a"],
  ["some failures name no pod", { ...PLAIN, landed: EVEN, failedOn: { n2a: 100 }, failed: 5 }, "requests-fail", "105 of 205 requests failed, 100 on n2a."],
  ["every pod does", { ...PLAIN, landed: EVEN, failedOn: { n1a: 90, n2a: 100 } }, "requests-fail", "kubectl -n shop logs pod/n2a"],
  ["no other pod was tried", { ...PLAIN, landed: { n1a: 1, n2a: 0 }, failedOn: { n1a: 1 } }, "requests-fail", "logs pod/n1a"],
  ["it does so now and then", { ...WIDENING, landed: NEAR, failedOn: { n1a: 4 } }, "requests-fail", "logs pod/n1a"],
  ["that comes before a bypass", { landed: EVEN, path: "pods", failedOn: { n2a: 100 } }, "requests-fail bypassed"],
  ["the controller's page names a pod that is cut off", { ...PLAIN, landed: EVEN, failedOn: { n2a: 100 }, cut: ["n1>n2a"] }, "unreachable"],
]));

const UNKNOWN: Partial<Situation> = { path: undefined, request: undefined, picks: {}, probed: ["n1", "n2"] };

// prettier-ignore
describe("the controller is not known", () => check([
  ["a cut is found from every node", { ...UNKNOWN, landed: NEAR, cut: ["n1>n2a", "n2>n1a"] }, "unreachable", "off: pods on n2 cannot be reached from n1. No request"],
  ["a cut that no request met is not blamed", { ...UNKNOWN, landed: EVEN, cut: ["n2>n1a"] }, "no-topology"],
  ["one pod may be what the Service asks for", { ...UNKNOWN, landed: NEAR, request: "its zone" }, "inconclusive", "has its zone. Requests reached 1 of its 2"],
]));

// prettier-ignore
describe("probes fail", () => check([
  ["a policy bars the dial pods alone", { landed: NEAR, cut: ALL_CUT }, "honoured"],
  ["the same, where no pod says its name", { landed: NOWHERE, untold: 200, cut: ALL_CUT }, "unidentified inconclusive", "HOSTNAME"],
  ["barred probes vouch for nothing", { ...PLAIN, landed: NEAR, cut: ALL_CUT }, "pinned", "may be unreachable"],
  ["a pod answered through a node that was not probed", { ...TWO_CONTROLLERS, landed: EVEN, probed: ["n1"], cut: ["n1>n2a"] }, "unreachable"],
  ["one pod's fault is not its node's", { landed: { ...NEAR, n2b: 0 }, cut: ["n1>n2b"] }, "unreachable", ": n2b cannot be reached"],
  ["a ClusterIP that the controller does not dial", { ...PLAIN, landed: EVEN, cut: ["n1>ClusterIP"] }, "no-topology"],
]));

// prettier-ignore
describe("no pod says its name", () => check([
  ["nothing is guessed", { landed: NOWHERE, untold: 200 }, "unidentified inconclusive", "--identify"],
  ["a redirect calls for another URL", { landed: NOWHERE, untold: 200, turnedAway: 308 }, "unidentified inconclusive", "HTTP 308"],
  ["a cut is still found", { ...PLAIN, landed: NOWHERE, untold: 200, cut: ["n1>n2a"] }, "unreachable unidentified"],
]));

const HALVES = new Map([
  ["n1a", 0.5],
  ["n1b", 0.5],
]);
const MANY_NEAR = Object.fromEntries(Array.from({ length: 49 }, (_, index) => [`n1-${index}`, 4]));

// prettier-ignore
describe("no request lands on a far pod", () => check([
  ["nine requests can do that by chance", { landed: { n1a: 9, n2a: 0 } }, "inconclusive", "at least 20"],
  ["twenty cannot", { landed: { n1a: 20, n2a: 0 } }, "honoured", "Nothing to do."],
  ["unless they share one connection", { landed: NEAR, connections: 1 }, "inconclusive"],
  ["one far pod among fifty needs more", { landed: { ...MANY_NEAR, n2a: 0 }, path: "filter", picks: { n1: Object.keys(MANY_NEAR) } }, "inconclusive", "at least 342"],
  ["no pod is far", { ...BOTH_NEAR, landed: { n1a: 100, n1b: 100 } }, "inconclusive", "rules out no"],
  ["the near ones share as predicted", { ...BOTH_NEAR, shares: HALVES, landed: { n1a: 110, n1b: 90, n2a: 0 } }, "honoured", "Nothing to do."],
  ["pooled connections favour one", { ...BOTH_NEAR, shares: HALVES, landed: { n1a: 172, n1b: 28, n2a: 0 } }, "honoured", "n1a took 86% against a predicted 50%. kube-proxy picks"],
  ["nothing known favours one", { ...BOTH_NEAR, shares: HALVES, path: "filter", landed: { n1a: 172, n1b: 28, n2a: 0 } }, "honoured", "a hash, a cookie"],
  ["the load balancer may favour one", { picks: { n1: ["n1a"], n2: ["n1b"] }, shares: HALVES, landed: { n1a: 172, n1b: 28, n3a: 0 } }, "honoured", "equal share"],
]));
