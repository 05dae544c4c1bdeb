import js from "@eslint/js";
import regexp from "eslint-plugin-regexp";
import { defineConfig } from "eslint/config";
import tseslint from "typescript-eslint";

const SOURCE = [
  "cli",
  "commands",
  "admission",
  "sidecar",
  "files",
  "kube",
  "routing",
  "util",
  "examples",
].map((folder) => `${folder}/**/*.ts`);

export default defineConfig(
  { ignores: ["dist/", "build/", "coverage/"] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { rules: { "no-undef": "off", eqeqeq: "error" } },
  {
    files: SOURCE,
    extends: [tseslint.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    plugins: { regexp },
    rules: {
      // Patterns run on text that any tenant can write, so none may take more than linear time.
      "regexp/no-super-linear-backtracking": ["error", { report: "potential" }],
      "regexp/no-super-linear-move": ["error", { report: "potential", ignorePartial: false }],
      complexity: ["error", { max: 15, variant: "modified" }],
      "max-depth": ["error", 3],
      "max-params": ["error", 4],
      "max-lines": ["error", 300],
      "no-console": "error",
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
    },
  },
  {
    files: SOURCE,
    ignores: ["cli/**"],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["argv", "exit", "exitCode"].map((property) => ({
          object: "process",
          property,
          message: "Only cli/ touches arguments and exit codes.",
        })),
      ],
    },
  },
);
