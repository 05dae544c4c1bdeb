import { findPort, targetOf } from "../../objects/services.js";
import type { Effect, RouteContext } from "../controller.js";

/** For a controller that dials the Service's DNS name: without a ClusterIP, that reaches pods on the Service port. */
export function effectOfDnsName(problem: string, { service, backend }: RouteContext): Effect {
  const port = findPort(service, backend.port);
  if (!port) return problem === "external-name" ? "dials-pods" : "fails";
  return typeof targetOf(port) === "number" && targetOf(port) !== port.port ? "fails" : "dials-pods";
}
