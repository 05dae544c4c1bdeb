// A new Ingress, and the way out.
import { runNearhop, shares } from "../../cluster/harness/index.js";
import type { Rig } from "../rig/rig.js";
import { SAME_NODE } from "../rig/routes.js";

export function switchingScenario(rig: Rig): void {
  const nearhop = async (command: string) => {
    expect(await runNearhop(rig.cluster, [command])).toMatchObject({ code: 0 });
  };

  if (!rig.data.switch) {
    test("a new Ingress gets no edit, and audit asks for the filter", async () => {
      await rig.reset();
      await rig.routes.put({ stock: {}, near: SAME_NODE });
      await rig.expectAudited({ stock: "no-topology", near: "needs-sidecar" });
      expect((await rig.audit()).route("near").codes).toContain("filter-would-do");
    });
    return;
  }

  test("the webhook switches a new Ingress, whose requests all stay near, and revert undoes that", async () => {
    await rig.reset();
    await rig.routes.put({ stock: {}, near: SAME_NODE });
    expect([await rig.routes.isSwitched("stock"), await rig.routes.isSwitched("near")]).toEqual([
      false,
      true,
    ]);
    const { near = [] } = await rig.expectAudited({ stock: "no-topology", near: "honoured" });
    expect(shares(near)).toEqual({ n1: 1 });

    try {
      await nearhop("revert");
      await rig.routes.loaded();
      expect(await rig.routes.isSwitched("near")).toBe(false);
      await rig.expectAudited({ near: "bypassed" });
      expect((await rig.audit()).route("near").codes).toContain("paused");
    } finally {
      await nearhop("resume");
    }
  });
}
