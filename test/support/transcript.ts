// The commands that a page of the manual shows, and what it says that they print.
import { readFileSync } from "node:fs";

export interface Step {
  command: string;
  /** Only in a `console` block. `…` stands for any text within a line, and alone for any lines. */
  shown?: string;
}

/** From the page's `sh` and `console` blocks, in order. With `heading`, only those of that section. */
export function stepsIn(page: string, heading?: string): Step[] {
  const whole = readFileSync(page, "utf8");
  const section = heading ? whole.split(/^## /m).find((part) => part.startsWith(`${heading}\n`)) : whole;
  if (section === undefined) throw new Error(`${page} has no section ${heading}.`);
  const blocks = section.matchAll(/^```(sh|console)\n(.*?)^```$/gms);
  return [...blocks].flatMap(([, language, block = ""]): Step[] => {
    const text = block.replaceAll("\\\n", "");
    if (language === "sh")
      return text
        .split("\n")
        .filter(Boolean)
        .map((command) => ({ command }));
    return text
      .split(/^\$ /m)
      .slice(1)
      .map((part) => {
        const [command = "", ...lines] = part.split("\n");
        return { command, shown: lines.join("\n").trimEnd() };
      });
  });
}

/** Throws, with a diff, unless the output is what the page shows. */
export function expectShown({ shown }: Step, output: string): void {
  if (shown === undefined) return;
  const literal = (text: string) => text.replaceAll(/[$()*+.?[\\\]^{|}]/g, "\\$&");
  const lines = shown
    .split("\n")
    .map((line) => (line.trim() === "…" ? "(?:.*\n)*" : `${line.split("…").map(literal).join(".*")}\n`));
  const printed = `${output.replaceAll(/ +$/gm, "").trimEnd()}\n`;
  if (!new RegExp(`^${lines.join("")}$`).test(printed)) expect(printed).toBe(`${shown}\n`);
}
