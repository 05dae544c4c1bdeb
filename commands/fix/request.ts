import type { PlanFlags } from "../flags.js";

export interface FixFlags extends PlanFlags {
  write?: boolean;
  apply?: boolean;
  serverNamespace?: string;
}

export interface FixRequest extends FixFlags {
  /** The one route object, or else Service, to fix. */
  named?: { namespace?: string; name: string };
}
