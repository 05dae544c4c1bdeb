// What a release stored is read whole.
import { X509Certificate } from "node:crypto";
import { afterEach, describe, expect, jest, test } from "@jest/globals";
import { until } from "../support/mock-api.js";
import { FakeApi } from "../support/fake-api.js";
import { RELEASES } from "./releases.js";

afterEach(() => void jest.restoreAllMocks());

describe.each(RELEASES)("$name", (release) => {
  const { recordedAt, before, marked, secret, pause, namespacePause } = JSON.parse(
    release.read("stored.json"),
  );
  // For a running server, so that it has no pod's address to dial.
  const podless = before.filter(({ kind }) => kind !== "EndpointSlice");

  test("marked objects need no edit, and revert takes out exactly what the release put in", async () => {
    const api = await FakeApi.start(marked);
    expect(JSON.parse((await api.run("audit", "-o", "json")).stdout).edits).toEqual([]);

    expect(await api.run("revert")).toMatchObject({ code: 0 });
    for (const { kind, metadata, spec } of before) {
      const now = api.get(kind, metadata.namespace, metadata.name);
      expect([now.metadata.annotations ?? {}, now.spec]).toEqual([metadata.annotations ?? {}, spec]);
    }
  });

  test("the same edits are marked in the same words, so that GitOps sees no drift", async () => {
    const api = await FakeApi.start(before);
    expect(await api.run("fix", "--apply")).toMatchObject({ code: 0 });
    for (const { kind, metadata } of marked)
      expect(api.get(kind, metadata.namespace, metadata.name).metadata.annotations).toEqual(
        metadata.annotations,
      );
  });

  test("the pause stops fix and the server, until resume ends it", async () => {
    const api = await FakeApi.start([...podless, pause]);
    const edits = () => api.writes.filter((write) => write.startsWith("PATCH"));
    expect(await api.run("fix", "--apply")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("pauses nearhop"),
    });
    api.serve("--adopt-existing");
    await until(() => api.writes.filter((write) => write.includes("/leases")).length > 1);
    expect(edits()).toEqual([]);

    expect(await api.run("resume")).toMatchObject({ code: 0 });
    await until(() => edits().length > 0);
  });

  if (namespacePause)
    test("the pause of some namespaces holds in each of them, and in no other", async () => {
      const elsewhere = podless
        .filter(({ metadata }) => metadata.namespace === "shop")
        .map((object) => ({ ...object, metadata: { ...object.metadata, namespace: "other" } }));
      const api = await FakeApi.start([...podless, ...elsewhere, namespacePause]);
      const editsIn = (namespace: string) =>
        api.writes.filter((write) => write.startsWith("PATCH") && write.includes(`/${namespace}/`));
      api.serve("--adopt-existing");
      await until(
        () =>
          editsIn("other").length > 0 && api.writes.filter((write) => write.includes("/leases")).length > 1,
      );
      expect(editsIn("shop")).toEqual([]);

      expect(await api.run("resume", "-n", "shop")).toMatchObject({ code: 0 });
      await until(() => editsIn("shop").length > 0);
      expect(api.get("ConfigMap", "nearhop", "nearhop-paused").data.namespaces).toBe("blog");
    });

  test("the CA is kept, and goes into the webhook's bundle", async () => {
    // It is replaced a year before its end, whoever made it.
    const [realNow, offset] = [Date.now, Date.now() - Date.parse(recordedAt)];
    jest.spyOn(Date, "now").mockImplementation(() => realNow() - offset);
    const webhooks = [{ name: "routes.nearhop.dev", clientConfig: {} }];
    const api = await FakeApi.start([
      secret,
      { kind: "MutatingWebhookConfiguration", metadata: { name: "nearhop" }, webhooks },
    ]);
    const bundle = () =>
      api.get("MutatingWebhookConfiguration", undefined, "nearhop").webhooks[0].clientConfig.caBundle;
    api.serve("--manage-certificates");
    await until(() => bundle() !== undefined);

    const fingerprint = (encoded: string) =>
      new X509Certificate(Buffer.from(encoded, "base64")).fingerprint256;
    expect(fingerprint(bundle())).toBe(fingerprint(secret.data["ca.crt"]));
    expect(api.get("Secret", "nearhop", "nearhop-ca").data).toEqual(secret.data);
  });
});
