import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "@jest/globals";
import { groupBy } from "../../util/collections.js";

const CHECKOUT = fileURLToPath(new URL("../..", import.meta.url));
const FOLDERS = ["cli", "commands", "admission", "sidecar", "files", "kube", "routing", "util"];

test("no two types share a name", () => {
  const files = FOLDERS.flatMap((folder) =>
    readdirSync(join(CHECKOUT, folder), { recursive: true, encoding: "utf8" }).map((file) =>
      join(folder, file),
    ),
  ).filter((file) => file.endsWith(".ts"));
  const declared = files.flatMap((file) =>
    Array.from(
      readFileSync(join(CHECKOUT, file), "utf8").matchAll(/^(?:export )?(?:interface|class|type) (\w+)/gm),
      ([, name]) => ({ name, file }),
    ),
  );
  expect(declared.length).toBeGreaterThan(100);
  expect([...groupBy(declared, ({ name }) => name).values()].filter((alike) => alike.length > 1)).toEqual([]);
});
