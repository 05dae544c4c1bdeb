export const PROBE_LABEL = "nearhop.dev/probe";
export const PROBE_DEADLINE_S = 60;

export interface ProbeSite {
  namespace: string;
  node: string;
  hostNetwork: boolean;
}

export interface ProbeSpec {
  /** Tells this run's pods from another's. */
  run: string;
  image: string;
  pullSecrets: readonly string[];
  /** "address:port" */
  targets: readonly string[];
}

/** It passes Pod Security `restricted` unless it is on the host network. It has no token, and none of the controller's labels. */
export function probePod(name: string, { namespace, node, hostNetwork }: ProbeSite, spec: ProbeSpec): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name,
      namespace,
      labels: { [PROBE_LABEL]: spec.run, "sidecar.istio.io/inject": "false" },
      annotations: { "linkerd.io/inject": "disabled" },
    },
    spec: {
      nodeName: node,
      hostNetwork,
      restartPolicy: "Never",
      activeDeadlineSeconds: PROBE_DEADLINE_S,
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      tolerations: [{ operator: "Exists" }],
      imagePullSecrets: spec.pullSecrets.map((secret) => ({ name: secret })),
      containers: [
        {
          name: "probe",
          image: spec.image,
          args: ["dial", "--result=/dev/termination-log", ...spec.targets],
          resources: { requests: { cpu: "10m", memory: "64Mi" }, limits: { cpu: "500m", memory: "128Mi" } },
          securityContext: {
            runAsNonRoot: true,
            readOnlyRootFilesystem: true,
            allowPrivilegeEscalation: false,
            capabilities: { drop: ["ALL"] },
            seccompProfile: { type: "RuntimeDefault" },
          },
        },
      ],
    },
  };
}

/** A probe reports one letter a target, since a termination message holds 4 KiB and needs no right to read logs. */
export const RESULTS = { ok: "o", refused: "r", "timed out": "t", "no route": "n" } as const;
export type DialResult = keyof typeof RESULTS;

export function parseResults(message: string | undefined, count: number): DialResult[] | undefined {
  const names = Object.keys(RESULTS) as DialResult[];
  const results = Array.from(message?.trim() ?? "", (letter) =>
    names.find((name) => RESULTS[name] === letter),
  );
  return results.length === count && results.every((each) => each !== undefined) ? results : undefined;
}
