import { getOrAdd } from "../../util/collections.js";
import type { Controller } from "./controller.js";
import { f5Nginx } from "./f5-nginx.js";
import { haproxyIngress } from "./haproxy-ingress.js";
import { ingressNginx } from "./ingress-nginx.js";
import { kong } from "./kong.js";
import { traefikNginx } from "./traefik-nginx.js";
import { traefik } from "./traefik.js";
import { WITHOUT_SWITCH } from "./without-switch.js";

/** Where two share a class name or a controller name and nothing else tells them apart, the earlier one wins. */
export const CONTROLLERS: readonly Controller[] = [
  ingressNginx,
  f5Nginx,
  haproxyIngress,
  traefik,
  traefikNginx,
  kong,
  ...WITHOUT_SWITCH,
];

export function controllerById(id: string | undefined): Controller | undefined {
  return CONTROLLERS.find((controller) => controller.id === id);
}

/** The controller behind a class's spec.controller. Several append "/something" to their name. */
export function controllerByName(name: string | undefined): Controller | undefined {
  return CONTROLLERS.find(
    ({ classSelector: { controllerName: own } }) =>
      own !== undefined && (name === own || name?.startsWith(`${own}/`)),
  );
}

const variants = new Map<Partial<Controller>, Controller>();

/** The controller as it behaves for another kind of route. Each call gives the same object. */
export function variantOf(base: Controller, kind: string): Controller {
  const differences = base.variants?.[kind];
  return differences ? getOrAdd(variants, differences, () => ({ ...base, ...differences })) : base;
}
