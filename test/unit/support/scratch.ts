import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterAll } from "@jest/globals";

const root = mkdtempSync(join(tmpdir(), "nearhop-test-"));
afterAll(() => rmSync(root, { recursive: true }));

/** A new folder with these files, removed after the suite. */
export function folderWith(files: Record<string, string | Buffer>): string {
  const folder = mkdtempSync(join(root, "case-"));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
