import { expect, test } from "@jest/globals";
import type { Endpoint } from "../../../routing/objects/objects.js";
import { ingress, service, slice, ZONE } from "../support/objects.js";
import { keyed, pod, viewOf } from "./viewing.js";

// As Kubernetes writes them under publishNotReadyAddresses.
const UNREADY = { conditions: { ready: true, serving: false, terminating: false } };
const LEAVING = { conditions: { ready: true, serving: true, terminating: true } };
const DRAINING = { conditions: { ready: false, serving: true, terminating: true } };

const hinted = (id: string, options = {}) => pod(id, { ...options, forNodes: [`n${id[0]}`] });

test.each<{ rule: string; keys?: string | null; endpoints: Endpoint[]; down?: string[]; want: string[] }>([
  {
    rule: "a published, unready pod gives way to the next tier",
    endpoints: [pod("1.1", UNREADY), pod("2.1"), pod("3.1")],
    want: ["2.1"],
  },
  {
    rule: "a published, terminating pod gives way too",
    endpoints: [pod("1.1", LEAVING), pod("3.1")],
    want: ["3.1"],
  },
  {
    rule: "a hint does not keep an unready pod",
    keys: null,
    endpoints: [hinted("1.1", UNREADY), hinted("2.1"), hinted("3.1")],
    want: ["2.1", "3.1"],
  },
  {
    rule: "a pod that still serves comes before one that does not",
    endpoints: [pod("1.1", UNREADY), pod("3.1", LEAVING)],
    want: ["3.1"],
  },
  {
    rule: "strict keys keep a published pod where they allow no other",
    keys: ZONE,
    endpoints: [pod("1.1", UNREADY), pod("3.1")],
    want: ["1.1"],
  },
  {
    rule: "failed probes do not leave only a draining pod",
    endpoints: [pod("1.1"), pod("3.1", DRAINING)],
    down: ["10.0.1.1"],
    want: ["1.1"],
  },
])("$rule", ({ keys, endpoints, down = [], want }) => {
  const asking = keys === null ? service({ spec: { trafficDistribution: "PreferClose" } }) : keyed(keys);
  const { refresh, podsOf } = viewOf([asking, ingress(), slice(endpoints)]);

  refresh({ isDown: ({ address }) => down.includes(address) });

  expect(podsOf("shop/web")).toEqual(want);
});
