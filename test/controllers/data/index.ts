import { contour } from "./contour.js";
import { envoyGateway } from "./envoy-gateway.js";
import { f5Nginx } from "./f5-nginx.js";
import { haproxyIngress } from "./haproxy-ingress.js";
import { haproxytech } from "./haproxytech.js";
import { ingressNginx } from "./ingress-nginx.js";
import { traefik } from "./traefik.js";

export const CONTROLLERS = [
  ingressNginx,
  f5Nginx,
  haproxyIngress,
  haproxytech,
  traefik,
  contour,
  envoyGateway,
];
