import { createRequire } from "node:module";
import type * as Yaml from "js-yaml";

// The ES module build makes its parser's state by object spread, to which Node 20 gives a new hidden class
// on every call. Parsing document by document is then 2.5 times slower than with the CommonJS build.
export const yaml = createRequire(import.meta.url)("js-yaml") as typeof Yaml;
