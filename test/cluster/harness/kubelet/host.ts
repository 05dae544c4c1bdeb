import type { V1Pod, V1PodSpec } from "@kubernetes/client-node";
import type { Api } from "../api.js";
import type { Network, PodNetwork } from "../network.js";
import type { Site } from "../site.js";

export interface KubeletOptions {
  /** A folder with `NAME/rootfs` and `NAME/config.json` for each image that is not built in. */
  exportedImages?: string;
  /** For a tag of nearhop's image, a built source tree that it runs in place of the checkout. */
  nearhopBuilds?: Record<string, string>;
  /** Whether pods can look up the names of Services. */
  hasDns?: boolean;
}

/** What the kubelet needs from its cluster. */
export interface Host extends KubeletOptions {
  site: Site;
  network: Network;
  api: Api;
  /** While set, a readiness probe starts without its initial delay. */
  isHurried?: boolean;
  log(message: string): void;
}

/** A stored pod that is bound to a node. */
export type BoundPod = V1Pod & {
  metadata: { name: string; namespace: string; uid: string };
  spec: V1PodSpec & { nodeName: string };
};

/** What the containers of one pod share. */
export interface PodContext {
  host: Host;
  /** The latest version seen. */
  pod: BoundPod;
  folder: string;
  hostAddress: string;
  /** Unset until the pod is set up. */
  network?: PodNetwork;
}

/** A reason not to start a container, which a real kubelet reports as its waiting state. */
export class Refusal extends Error {
  constructor(
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export function containerLog({ site }: Host, pod: string, container: string): string {
  return site.logFile(`${pod.replace("/", "_")}_${container}`);
}
