// docs/results.md is prose around named blocks, and the suites write the blocks.
import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { format, resolveConfig } from "prettier";

export const PAGE = "docs/results.md";

/** @param {string[][]} table Its first row is the heading. */
export function markdownOf([heading = [], ...rows]) {
  return [heading, heading.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

export const machine = () => `${availableParallelism()} × ${cpus()[0]?.model}, Node ${process.versions.node}`;

/** @param {Record<string, string>} blocks */
export async function pageWith(blocks) {
  let page = readFileSync(PAGE, "utf8");
  for (const [name, text] of Object.entries(blocks)) {
    const block = new RegExp(`(?<=<!-- ${name} -->)[^]*?(?=<!-- end -->)`);
    if (!block.test(page)) throw new Error(`${PAGE} has no block ${name}.`);
    page = page.replace(block, () => `\n\n${text}\n\n`);
  }
  return format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE });
}

/** @param {Record<string, string>} blocks */
export async function record(blocks) {
  writeFileSync(PAGE, await pageWith(blocks));
}
