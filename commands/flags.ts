// What the options that several commands share are parsed into.
import type { Policy } from "../routing/index.js";

/** The newest 1.x release whose defaults nearhop knows. */
export const NEWEST_MINOR = 36;

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export interface InputFlags extends ClusterFlags {
  filename?: string[];
  /** The x of 1.x. */
  kubeVersion?: number;
}

export interface PlanFlags extends InputFlags {
  /** Overrides the install's. */
  defaultPolicy?: Policy;
}
