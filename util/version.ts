import { readFileSync } from "node:fs";

export function readVersion(): string {
  // Tests run the source, which is one folder nearer to package.json than the build.
  const root = import.meta.url.endsWith(".ts") ? ".." : "../..";
  const manifest = readFileSync(new URL(`${root}/package.json`, import.meta.url), "utf8");
  return (JSON.parse(manifest) as { version: string }).version;
}
