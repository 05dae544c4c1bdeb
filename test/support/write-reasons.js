// Writes docs/reasons.md. Node 20 runs no TypeScript, so the page's code is bundled first.
import { writeFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: ["commands/explain/reasons-page.ts"],
  outdir: "build",
  bundle: true,
  packages: "external",
  platform: "node",
  format: "esm",
  define: { NEARHOP_VERSION: '""' },
});
const { reasonsPage } = await import("../../build/reasons-page.js");
writeFileSync("docs/reasons.md", reasonsPage());
