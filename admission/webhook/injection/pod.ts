// The parts of a pod that injection writes, beyond those that the rules read.
import type { Container, Pod, PodSpec } from "../../../routing/objects/objects.js";

interface Handler {
  httpGet?: { port: number | string };
  tcpSocket?: { port: number | string };
  exec?: { command: string[] };
}

interface KeySelector {
  name?: string;
  key: string;
  optional?: boolean;
}

export type Variable = NonNullable<Container["env"]>[number] & {
  valueFrom?: { configMapKeyRef?: KeySelector; secretKeyRef?: KeySelector };
};

export interface FullContainer extends Container {
  env?: Variable[];
  envFrom?: { prefix?: string; configMapRef?: { name: string }; secretRef?: { name: string } }[];
  imagePullPolicy?: string;
  securityContext?: { runAsUser?: number };
  volumeMounts?: { name: string; mountPath: string; readOnly?: boolean }[];
  startupProbe?: Handler;
  readinessProbe?: Handler;
  livenessProbe?: Handler;
  lifecycle?: { postStart?: Handler; preStop?: Handler };
}

export interface FullPodSpec extends PodSpec {
  containers: FullContainer[];
  initContainers?: FullContainer[];
  volumes?: ({ name: string } & Record<string, unknown>)[];
  imagePullSecrets?: { name: string }[];
  securityContext?: { runAsUser?: number };
}

export interface FullPod extends Pod {
  spec: FullPodSpec;
}
