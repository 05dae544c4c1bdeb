import type { Controller } from "./controller.js";
import { OUTSIDE_CLUSTER } from "./shared/load-balancer.js";

export const awsAlb: Controller = {
  id: "aws-alb",
  gateway: { controllerName: "gateway.k8s.aws/", usualClass: "aws-alb" },
  classSelector: { controllerName: "ingress.k8s.aws/alb", names: ["alb"], precedence: "annotation" },
  prefixes: ["alb.ingress.kubernetes.io/"],
  outOfReach: OUTSIDE_CLUSTER,
};
