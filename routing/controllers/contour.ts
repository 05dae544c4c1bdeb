import { LEGACY_CLASS } from "../objects/keys.js";
import { annotationOf } from "../objects/objects.js";
import { hasImage } from "../objects/releases.js";
import { findHazards, isNotZero, lookupIn, type HazardRule } from "./annotations.js";
import type { Controller } from "./controller.js";

const PREFIX = "projectcontour.io/";
const CLASS_KEY = `${PREFIX}ingress.class`;
const IMAGE = /(^|\/)contour$/;
const PER_POD_LIMIT: HazardRule = {
  code: "tuned-balancing",
  names: ["per-host-max-connections"],
  when: isNotZero,
  isPerPodLimit: true,
};

export const contour: Controller = {
  id: "contour",
  gateway: { controllerName: "projectcontour.io/", usualClass: "contour" },
  variants: {
    HTTPProxy: {
      classOf: (object, field) =>
        annotationOf(object, CLASS_KEY) || annotationOf(object, LEGACY_CLASS) || field,
    },
  },
  // Contour never reads spec.controller, but its charts write this one.
  classSelector: {
    controllerName: "projectcontour.io/ingress-controller",
    names: ["contour"],
    field: "name",
    precedence: "annotation",
    classless: true,
  },
  classSelectorFor(flags) {
    const names = flags.text("ingress-class-name")?.split(",");
    return names ? { names, classless: false } : {};
  },
  classAnnotation: CLASS_KEY,
  namespaceFlags: { names: "watch-namespaces" },
  image: IMAGE,
  subcommand: "serve",
  isDataPlane: ({ name }, siblings) => name === "envoy" && siblings.some(hasImage(IMAGE)),
  prefixes: [PREFIX],
  hazards: ({ service }) => findHazards([PER_POD_LIMIT], lookupIn([service], [PREFIX])),
  xds: true,
};
