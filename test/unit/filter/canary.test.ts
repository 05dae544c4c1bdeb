import { expect, test } from "@jest/globals";
import { ingress, ingressClass, slice } from "../support/objects.js";
import { keyed, pod, viewOf } from "./viewing.js";

const NGINX = "nginx.ingress.kubernetes.io/";

test("a canary's pods are all shown once its main turns sticky, and narrowed again when that goes", () => {
  const main = { name: "main", host: "shop.example.com", backends: ["other:80"] };
  const { cache, podsOf, refresh } = viewOf([
    ingressClass("k8s.io/ingress-nginx"),
    keyed(),
    slice([pod("1.1"), pod("3.1")]),
    ingress(main),
    ingress({ host: main.host, annotations: { [`${NGINX}canary`]: "true" } }),
  ]);
  const shown = () => {
    refresh();
    return podsOf("shop/web");
  };

  expect(shown()).toEqual(["1.1"]);
  cache.put(ingress({ ...main, annotations: { [`${NGINX}affinity`]: "cookie" } }));
  expect(shown()).toEqual(["1.1", "3.1"]);
  cache.remove("Ingress", "shop", "main");
  expect(shown()).toEqual(["1.1"]);
});
