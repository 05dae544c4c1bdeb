import type { Verdict } from "../routing/index.js";
import type { Io } from "./io.js";

export type Paint = (style: Verdict | "bold", text: string) => string;

const CODES: Partial<Record<Verdict | "bold", number>> = {
  bold: 1,
  broken: 31,
  bypassed: 33,
  unsafe: 35,
  "needs-sidecar": 36,
  honoured: 32,
};

/** Colour only on a terminal, and not under NO_COLOR (no-color.org). */
export function painterFor({ stdout, env }: Io): Paint {
  const isOn = stdout.isTTY === true && !env.NO_COLOR && env.TERM !== "dumb";
  return (style, text) => (isOn && CODES[style] ? `\x1b[${CODES[style]}m${text}\x1b[0m` : text);
}
