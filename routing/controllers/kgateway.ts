import type { Controller } from "./controller.js";

export const kgateway: Controller = {
  id: "kgateway",
  gateway: { controllerName: "kgateway.dev/kgateway", usualClass: "kgateway" },
  classSelector: { controllerName: "kgateway.dev/kgateway", names: [], precedence: "field-only" },
  prefixes: [],
  nativeRouting: (_route, { isNodeLocal, distribution }) => !isNodeLocal && distribution !== undefined,
};
