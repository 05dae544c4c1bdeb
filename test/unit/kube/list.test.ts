import { expect, test } from "@jest/globals";
import { listAll } from "../../../kube/client/list.js";
import { RESOURCES } from "../../../kube/resources.js";
import type { KubeObject } from "../../../routing/objects/objects.js";
import { json, mockApi, page, status, type Answer } from "../support/mock-api.js";

async function list(answers: Answer[], options = {}) {
  const { client, seen } = await mockApi(answers);
  const items: KubeObject[] = [];
  const version = await listAll(client, RESOURCES.Service, options, (more) => items.push(...more));
  return { version, items, seen };
}

test("every page is asked for with the selectors, and items get their type", async () => {
  const selectors = { fieldSelector: "a=b", labelSelector: "c=d" };
  const answers = [page(["a"], "7", "next"), page(["b"], "7")];
  const { version, items, seen } = await list(answers, { namespace: "shop", ...selectors });
  expect(version).toBe("7");
  expect(items).toEqual(
    ["a", "b"].map((name) => ({ apiVersion: "v1", kind: "Service", metadata: { name } })),
  );
  expect(seen[0]?.path).toBe("/api/v1/namespaces/shop/services");
  expect(seen.map(({ query }) => query)).toEqual([
    { ...selectors, limit: "500" },
    { ...selectors, limit: "500", continue: "next" },
  ]);
});

test("an expired continue token gives way to one whole list", async () => {
  const { version, items, seen } = await list([page(["a"], "7", "next"), status(410), page(["a", "b"], "9")]);
  expect(version).toBe("9");
  expect(items.map(({ metadata }) => metadata.name)).toEqual(["a", "a", "b"]);
  expect(seen[2]?.query).toEqual({});
});

test("other JSON is not taken for an empty list", async () => {
  await expect(list([json({ ok: true })])).rejects.toThrow(
    "did not answer GET /api/v1/services with a list.",
  );
});
