import { MANAGED, type Edit } from "../routing/index.js";

export type EditPurpose = "withdraw" | "switch" | "distribution" | "mark";

/** The first that applies: it removes a switch or the distribution, sets a switch, sets the distribution, or none of these. */
export function purposeOf({ annotations, spec }: Edit): EditPurpose {
  const switches = Object.entries(annotations).flatMap(([key, value]) => (key === MANAGED ? [] : [value]));
  if (switches.includes(null) || spec.trafficDistribution === null) return "withdraw";
  if (switches.length > 0) return "switch";
  return spec.trafficDistribution ? "distribution" : "mark";
}
