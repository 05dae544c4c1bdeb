// Lays text out for a terminal.
import { printable } from "./io.js";

export const WIDTH = 100;

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

/** Breaks text at spaces so that each line, with its prefix, fits the width. Later lines are indented alike. */
export function wrap(prefix: string, text: string): string[] {
  const room = WIDTH - prefix.length;
  const lines: string[] = [];
  let rest = printable(text);
  while (rest.length > room) {
    const space = rest.lastIndexOf(" ", room);
    const end = space > 0 ? space : room;
    lines.push(rest.slice(0, end));
    rest = rest.slice(end).trimStart();
  }
  return [...lines, rest].map((line, index) => (index === 0 ? prefix : " ".repeat(prefix.length)) + line);
}

/** Wraps each text on lines of its own, with the label before the first. A command stays whole, so that it can be pasted. */
export function labelled(label: string, texts: string[]): string[] {
  return texts.flatMap((text, index) => {
    const prefix = index === 0 ? label : " ".repeat(label.length);
    return text.startsWith("kubectl ") ? prefix + printable(text) : wrap(prefix, text);
  });
}

/** Left-aligned columns, two spaces apart. */
export function columns(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells)
    row.forEach((cell, index) => (widths[index] = Math.max(widths[index] ?? 0, cell.length)));
  return cells.map((row) =>
    row
      .map((cell, index) => cell.padEnd(widths[index] ?? 0))
      .join("  ")
      .trimEnd(),
  );
}
