export const BLOCKERS = [
  "headless",
  "external-name",
  "service-missing",
  "port-not-on-service",
  "blue-green",
  "pod-only-health-check",
  "controller-too-old",
] as const;

export const TRADE_OFFS = [
  "sticky-sessions",
  "client-ip-affinity",
  "local-black-hole",
  "long-lived-connections",
  "fallback-backend",
  "tuned-balancing",
] as const;

export type Blocker = (typeof BLOCKERS)[number];
export type TradeOff = (typeof TRADE_OFFS)[number];

const accept = (code: TradeOff): string => `To accept this trade-off, set nearhop.dev/accept: ${code}.`;

/** Every reason code, with what to do about it. Each has a heading in docs/reasons.md. */
const ACTIONS = {
  headless: "Leave the switch off, or route to a Service that has a ClusterIP.",
  "external-name": "Leave the switch off, or route to a Service that has a ClusterIP.",
  "service-missing": "Create the Service, correct its name, or add its file to the audit.",
  "port-not-on-service": "Name one of the Service's own ports in the route.",
  "blue-green": "Leave the switch off, or split traffic between two Services instead.",
  "pod-only-health-check": "Expose that port on the Service, or check the serving port.",
  "controller-too-old": "Upgrade the controller.",
  "sticky-sessions": accept("sticky-sessions"),
  "client-ip-affinity": accept("client-ip-affinity"),
  "local-black-hole": `Prefer trafficDistribution: PreferSameNode. ${accept("local-black-hole")}`,
  "long-lived-connections": accept("long-lived-connections"),
  "fallback-backend": accept("fallback-backend"),
  "tuned-balancing": accept("tuned-balancing"),
  "shared-switch": "Resolve that route, or give this one its own Ingress and Service.",
  "switch-value-invalid": 'Write "true" or "false", or remove the annotation.',
  "mark-unreadable": "Upgrade nearhop, or remove that annotation by hand.",
  "removed-by-hand": "Apply the file again, with the value or without it.",
  "controller-unknown": "Set a class, add its IngressClass, or annotate that with nearhop.dev/controller.",
  "controller-ambiguous": "Name one class, or annotate the IngressClass with nearhop.dev/controller.",
  "reference-not-granted": "Allow the reference, or add the file that does to the audit.",
  "controller-guessed": "Add the IngressClass or the controller's workload to be sure.",
  "settings-unknown": "Check by hand that none of them conflicts.",
  "policy-never": undefined,
  "switch-off": undefined,
  "bad-annotation": "Correct the annotation.",
  "bad-topology-keys": "Correct the annotation.",
  "topology-keys-field": "nearhop fix moves the keys to the annotation nearhop.dev/topology-keys.",
  "no-locality": undefined,
  "through-service": undefined,
  "native-routing": undefined,
  "native-routing-partial": undefined,
  "dials-pods": "Make the listed edits.",
  "distribution-missing": "Make the listed edits.",
  "not-adopted": "Run nearhop fix --apply, or set nearhop.dev/policy: auto on it.",
  "namespace-excluded":
    "Run nearhop fix --apply, or take it out of the chart value webhook.excludedNamespaces.",
  "out-of-reach": undefined,
  "no-switch": undefined,
  "own-setting": "Change that by hand.",
  "keys-not-enforced": undefined,
  "switch-on-wrong-object": "Remove the misplaced switch.",
  "switch-of-other-controller": "Remove the other controller's switch, or check the route's class.",
  "pooled-connections": "Have the backend close its connections when it turns unready.",
  "lost-health-checks": "Give the backend a readiness probe that fails quickly.",
  "slow-updates": "Give the backend a preStop hook of 5 s or more.",
  "auto-no-hints": "Replace the Auto annotation with trafficDistribution.",
  "hints-missing": "Label every node with topology.kubernetes.io/zone.",
  "service-proxy-ignores-topology": "Turn that setting on.",
  "service-proxy-unknown": "Check that it honours EndpointSlice hints.",
  "no-gain": undefined,
  overload: "Spread the backend's pods as the controller's are.",
  "single-near-pod": "Add a near pod.",
  "controllers-in-one-zone": "Spread the controller's pods over the zones.",
  unserved: "Run a backend near every controller pod, or allow a fallback.",
  sidecar: undefined,
  "filter-would-do": undefined,
  "proxy-would-do": undefined,
  "no-sidecar-fits": undefined,
  paused: "Run nearhop resume.",
  "filter-skips": undefined,
  "proxy-skips": undefined,
  "switch-bypasses-filter": "Remove the switch to let the filter act.",
  "sidecar-injected": undefined,
  "sidecar-not-restarted": "Restart the workload.",
  "sidecar-mode-invalid": "Correct the label.",
  "service-account-not-listed": "Add it to the chart value sidecar.serviceAccounts.",
  "cluster-too-old": "Upgrade to 1.29 or later.",
  "windows-pod": "Remove the label.",
  "controller-not-recognised": "Annotate the pod template with nearhop.dev/controller.",
  "sidecar-conflict": "Rename the container, or pick another port with nearhop.dev/sidecar-port.",
  "filter-unsupported": "Use the proxy sidecar.",
  "api-server-named": "Let the controller use its pod's service account.",
  "no-http-port": "Name the controller's plain HTTP port http.",
  "host-network": "Use the filter sidecar.",
  "proxy-protocol": "Use the filter sidecar.",
  "port-number-in-use": "Refer to the port by its name.",
  "source-allow-list": "Use the filter sidecar.",
} satisfies Record<Blocker | TradeOff, string> & Record<string, string | undefined>;

export type ReasonCode = keyof typeof ACTIONS;
export const REASON_CODES = Object.keys(ACTIONS) as ReasonCode[];

export interface Reason<Code extends ReasonCode = ReasonCode> {
  code: Code;
  /** One sentence that names the evidence. */
  message: string;
  /** What to do in this case, where that is more exact than the code's own action. */
  action?: string;
}

export function actionFor(code: ReasonCode): string | undefined {
  return ACTIONS[code];
}

export function docsAnchorFor(code: ReasonCode): string {
  return `docs/reasons.md#${code}`;
}

export function isTradeOff(code: string): code is TradeOff {
  return (TRADE_OFFS as readonly string[]).includes(code);
}
