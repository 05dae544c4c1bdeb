interface ReasonTraits {
  /** The one best step. For a trade-off, other than to accept it. */
  action?: string;
  /** When the webhook warns of it. By default it does so for a route whose verdict is a finding. */
  warn?: "never" | "with-edit";
  /** A route's edits spell out the action. */
  isFixedByEdits?: boolean;
  /** A risk that is told of a route that is no finding too, since its requests may be failing now. */
  isUrgent?: boolean;
  /** A risk that a sidecar takes away. */
  endsWithSidecar?: boolean;
  /** For a hazard that a setting causes: the rest of a sentence that starts with that setting. */
  consequence?: string;
  /** A hazard that comes from hiding pods, and so holds for the filter too. */
  needsEveryPod?: boolean;
  /** A hazard that does not arise when the proxy sidecar dials. */
  isHarmlessToProxy?: boolean;
  /** A refusal of the proxy sidecar that no setting of nearhop's gets round. */
  rulesOutProxy?: boolean;
}

/** A row for every reason code. Each has a meaning in docs/meanings.yaml. After a change, run `npm run reasons`. */
const BY_CATEGORY = {
  // Holds a switch back, and nothing overrides it.
  blocker: {
    headless: {
      action: "Route to a Service that has a ClusterIP.",
      isHarmlessToProxy: true,
    },
    "external-name": { action: "Route to a Service that has a ClusterIP." },
    "service-missing": { action: "Create the Service, correct its name, or add its file to the audit." },
    "port-not-on-service": { action: "Name one of the Service's own ports in the route." },
    "blue-green": {
      action: "Split traffic between two Services instead.",
      needsEveryPod: true,
      consequence: "picks pods by label, and the ClusterIP is no pod",
    },
    "pod-only-health-check": {
      action: "Expose that port on the Service, or check the serving port.",
      consequence: "checks a port that the ClusterIP does not have",
    },
    "controller-too-old": { action: "Upgrade the controller.", isHarmlessToProxy: true },
    "known-bad-release": { action: "Upgrade the controller.", isHarmlessToProxy: true },
    "no-cluster-dns": {
      action: "Give the controller's pods dnsPolicy: ClusterFirstWithHostNet.",
      isHarmlessToProxy: true,
    },
    "service-proxy-drops-traffic": { action: "Upgrade the service proxy." },
  },
  // Holds a switch back until nearhop.dev/accept names it.
  "trade-off": {
    "sticky-sessions": {
      needsEveryPod: true,
      consequence: "pins clients to pods, and the ClusterIP would hide the pods",
    },
    "client-ip-affinity": {},
    "local-black-hole": { action: "Prefer trafficDistribution: PreferSameNode.", needsEveryPod: true },
    "publishes-unready": { isHarmlessToProxy: true },
    "long-lived-connections": {
      consequence: "keeps few, long connections, and each would stay on one pod behind the ClusterIP",
    },
    "fallback-backend": {
      consequence: "takes over when the Service has no endpoints, and a ClusterIP never looks empty",
    },
    "tuned-balancing": {
      consequence: "tunes balancing, retries or limits for each pod, and the ClusterIP would count as one",
    },
    overload: { action: "Spread the backend's pods as the controller's are.", isUrgent: true },
  },
  // Says why a route has its verdict.
  cause: {
    "switch-suspended": {
      action:
        "Wait: nearhop's server keeps requests near again once the pod is well. Its Events name the pod.",
    },
    "nothing-to-gain": {},
    "sidecar-expected": {},
    "switch-still-on": { action: "Turn that setting off." },
    "shared-switch": { action: "Resolve that route, or give this one its own Ingress and Service." },
    "switch-value-invalid": { action: 'Write "true" or "false", or remove the annotation.' },
    "mark-unreadable": { action: "Upgrade nearhop, or remove that annotation by hand." },
    "removed-by-hand": { action: "Apply the file again, with the value or without it." },
    "controller-unknown": {
      action:
        "Set a class that a controller takes in this namespace, add its IngressClass, or annotate that with nearhop.dev/controller.",
    },
    "controller-ambiguous": {
      action: "Name one class, or annotate the IngressClass with nearhop.dev/controller.",
    },
    "side-by-side": { warn: "never" },
    "reference-not-granted": { action: "Allow the reference, or add the file that does to the audit." },
    "policy-never": {},
    "switch-off": {},
    "topology-keys-field": {
      action: "nearhop fix moves the keys to the annotation nearhop.dev/topology-keys.",
    },
    "no-locality": {},
    "through-service": { warn: "never" },
    "topology-applies": {},
    "native-routing": {},
    "native-routing-partial": {},
    "native-routing-fails": {
      action: "Run a backend in every zone that has a controller pod, or turn that mode off.",
    },
    "zone-unknown": {},
    "policy-overrides": { action: "Change or remove that policy." },
    "dials-pods": { action: "Make the listed edits.", warn: "never", isFixedByEdits: true },
    "distribution-missing": { action: "Make the listed edits.", warn: "never", isFixedByEdits: true },
    "not-adopted": { action: "Annotate it nearhop.dev/policy: auto, so that nearhop's server may edit it." },
    "namespace-excluded": {
      action: "Run nearhop fix --apply, or take it out of the chart value webhook.excludedNamespaces.",
    },
    "settings-refused": { action: "Add it to the chart value controllerConfigMaps." },
    "out-of-reach": {},
    "no-switch": {},
    "load-cap": {},
    "peers-unknown": {
      action: "Give the controller a Service that selects its pods; a headless one will do.",
    },
    "keys-not-enforced": {},
    "switch-of-other-controller": {
      action: "Remove that annotation, unless the route has the wrong class.",
    },
    "auto-no-hints": { action: "Replace the Auto annotation with trafficDistribution." },
    "hints-missing": { action: "Label every node with topology.kubernetes.io/zone." },
    sidecar: {},
    "no-sidecar-fits": {},
    paused: { action: "Run nearhop resume." },
    "sidecar-declined": {},
    "filter-skips": {},
    "proxy-skips": {},
    "switch-bypasses-filter": { action: "Turn that setting off." },
    "service-proxy-ignores-topology": {},
    "left-out": { warn: "never" },
  },
  // Is in what the user wrote, so the webhook warns of it whatever the verdict.
  mistake: {
    "bad-annotation": { action: "Correct the annotation." },
    "bad-topology-keys": { action: "Correct the annotation." },
    "unknown-annotation": { action: "Correct the key, or remove it." },
    "bad-max-load": { action: "Correct the annotation, or the Service's topology." },
    "bad-distribution": { action: "Correct spec.trafficDistribution." },
    "switch-on-wrong-object": { action: "Remove that annotation." },
  },
  // Is true of a controller or a cluster more than of a route, so a report says it once.
  general: {
    "controller-guessed": { action: "Add the IngressClass or the controller's workload to be sure." },
    "class-missing": { action: "Check that the cluster has that IngressClass." },
    "settings-unknown": { action: "Check by hand that none of them conflicts.", warn: "never" },
    "service-proxy-unknown": { action: "Check that it honours EndpointSlice hints." },
    "steers-other-clients": { warn: "never" },
  },
  // Names another way to fix the route.
  advice: {
    "setting-would-do": { warn: "never" },
    "own-setting": { action: "Change that by hand." },
    "filter-would-do": {},
    "proxy-would-do": {},
  },
  // Says what a fix would gain.
  gain: {
    "no-gain": {},
  },
  // Is a risk of locality that reads the same for every route of a controller.
  "controller-risk": {
    "pooled-connections": {
      action: "Have a backend exit when it cannot serve, so that its connections end.",
      warn: "with-edit",
    },
    "lost-health-checks": {
      action: "Give the backend a readiness probe that fails quickly.",
      warn: "with-edit",
    },
    "slow-updates": { action: "Give the backend a preStop hook of 5 s or more.", isUrgent: true },
  },
  // Is a risk of locality for this route.
  risk: {
    "single-near-pod": { action: "Add a near pod.", endsWithSidecar: true },
    "no-failover": { isUrgent: true },
    "controllers-in-one-zone": { action: "Spread the controller's pods over the zones." },
    unserved: { action: "Run a backend near every controller pod, or allow a fallback.", isUrgent: true },
  },
  // Says whether a workload has its sidecar, and why not.
  injection: {
    "sidecar-injected": {},
    "sidecar-not-restarted": { action: "Restart the workload." },
    "sidecar-outdated": { action: "Restart the workload." },
    "proxy-refuses": {},
    "sidecar-mode-invalid": { action: "Correct the label." },
    "service-account-not-listed": {
      action: "Add it to the chart value sidecar.inject, or for the proxy to sidecar.serviceAccounts.",
    },
    "cluster-too-old": { action: "Upgrade to 1.29 or later." },
    "windows-pod": { action: "Remove the label.", rulesOutProxy: true },
    "controller-not-recognised": {
      action:
        "Annotate the pod template with nearhop.dev/controller and, among several containers, kubectl.kubernetes.io/default-container.",
    },
    "sidecar-conflict": {
      action: "Rename the container, or pick another port with nearhop.dev/sidecar-port.",
    },
    "no-room-for-sidecar": { action: "Raise that limit, or lower the chart value sidecar.resources." },
    "limits-unknown": { action: "Upgrade the chart, which grants that right." },
    "filter-unsupported": { action: "Use the proxy sidecar." },
    "xds-unsupported": { action: "Run Envoy as Contour's chart does, or remove the label." },
    "api-server-named": { action: "Let the controller use its pod's service account." },
    "no-http-port": { action: "Name the controller's plain HTTP port http." },
    "host-network": { action: "Use the filter sidecar.", rulesOutProxy: true },
    "proxy-protocol": { action: "Use the filter sidecar.", rulesOutProxy: true },
    "port-number-in-use": { action: "Refer to the port by its name." },
    "source-allow-list": { action: "Use the filter sidecar.", rulesOutProxy: true },
  },
} satisfies Record<string, Record<string, ReasonTraits>>;

export type ReasonCategory = keyof typeof BY_CATEGORY;
type CodesIn = { [Category in ReasonCategory]: keyof (typeof BY_CATEGORY)[Category] };
export type ReasonCode = CodesIn[ReasonCategory];
export type Blocker = CodesIn["blocker"];
export type TradeOff = CodesIn["trade-off"];

const REASONS = Object.fromEntries(
  Object.entries(BY_CATEGORY).flatMap(([category, rows]) =>
    Object.entries<ReasonTraits>(rows).map(([code, traits]) => [code, { category, ...traits }]),
  ),
) as Record<ReasonCode, ReasonTraits & { category: ReasonCategory }>;

export const REASON_CODES = Object.keys(REASONS) as ReasonCode[];

export interface Reason<Code extends ReasonCode = ReasonCode> {
  code: Code;
  /** One sentence that names the evidence. */
  message: string;
  /** What to do in this case, where that is more exact than the code's own action. */
  action?: string;
  /** Steps that could take the action's place. */
  alternatives?: string[];
  /** A shell command that goes with the action. */
  command?: string;
}

export const VERDICTS = [
  "unknown",
  "broken",
  "opted-out",
  "no-topology",
  "honoured",
  "unsupported",
  "unsafe",
  "needs-sidecar",
  "bypassed",
] as const;

export function docsAnchorFor(code: ReasonCode): string {
  return `docs/reasons.md#${code}`;
}

export function traitsOf(code: ReasonCode): (typeof REASONS)[ReasonCode] {
  return REASONS[code];
}

/** The action and then its alternatives, of which the last is to accept a trade-off. */
export function stepsFor({
  code,
  action = REASONS[code].action,
  alternatives = [],
}: Omit<Reason, "message">): string[] {
  const acceptance = isTradeOff(code) ? [`To accept this risk, set nearhop.dev/accept: ${code}.`] : [];
  return [action ?? [], alternatives, acceptance].flat();
}

export function actionFor(code: ReasonCode): string | undefined {
  return stepsFor({ code })[0];
}

export function isTradeOff(code: string): code is TradeOff {
  return Object.hasOwn(BY_CATEGORY["trade-off"], code);
}
