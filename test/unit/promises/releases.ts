import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const HERE = fileURLToPath(new URL(".", import.meta.url));

export interface Release {
  name: string;
  folder: string;
  read(file: string): string;
}

export const RELEASES: Release[] = readdirSync(HERE)
  .filter((name) => /^v\d/.test(name))
  .map((name) => ({
    name,
    folder: join(HERE, name),
    read: (file) => readFileSync(join(HERE, name, file), "utf8"),
  }));
