import { join } from "node:path";
import leven from "leven";
import { stepsFor } from "../../routing/objects/reasons.js";
import { groupBy } from "../../util/collections.js";
import { UserError } from "../../util/errors.js";
import type { CommandResult, Io } from "../io.js";
import { colourFor, wrap, type Colour } from "../text.js";
import { linksIn, MANUAL_FOLDER, readEntries, withoutLinks, type ManualEntry } from "./manual.js";

const MAX_SUGGESTIONS = 5;

export function explain(_flags: object, io: Io, [written]: string[]): CommandResult {
  const entries = readEntries();
  const colour = colourFor(io);
  // Reports print a code in brackets.
  const code = written?.toLowerCase().replace(/^\[|\]$/g, "");
  const blocks =
    code === undefined
      ? listOf(entries, colour)
      : entries.filter((entry) => entry.code === code).map((entry) => pageOf(entry, colour));
  if (blocks.length === 0) throw new UserError(refusalOf(code ?? "", entries));
  io.stdout.write(`${blocks.map((lines) => lines.join("\n")).join("\n\n")}\n`);
  return "ok";
}

function listOf(entries: ManualEntry[], colour: Colour): string[][] {
  const groups = Array.from(groupBy(entries, ({ group }) => group));
  return [
    ...groups.map(([group, own]) => [
      colour("bold", group),
      ...wrap("  ", own.map(({ code }) => code).join(", ")),
    ]),
    ["nearhop explain CODE says what one means."],
  ];
}

function pageOf({ code, group, paragraphs, reason, place }: ManualEntry, colour: Colour): string[] {
  const texts = paragraphs.map((paragraph) => withoutLinks(paragraph).replaceAll("`", ""));
  const steps = reason ? stepsFor({ code: reason }) : [];
  const links = paragraphs.flatMap(linksIn);
  return [
    `${colour("bold", code)} (${group})`,
    ...[...texts, ...(steps.length > 0 ? [`Do: ${steps.join(" ")}`] : [])].flatMap((text) => [
      "",
      ...wrap("  ", text),
    ]),
    "",
    ...[...new Set([place, ...links])].map(
      (link) => `  See ${URL.canParse(link) ? link : join(MANUAL_FOLDER, link)}`,
    ),
  ];
}

function refusalOf(written: string, entries: ManualEntry[]): string {
  const near = [...new Set(entries.map(({ code }) => code))]
    .map((code) => ({ code, distance: leven(written, code) }))
    .filter(({ code }) => [code, ...code.split("-")].some((part) => leven(written, part) <= part.length / 3))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, MAX_SUGGESTIONS)
    .map(({ code }) => code);
  const hint = near.length > 0 ? `Did you mean ${near.join(" or ")}?` : "nearhop explain lists them all.";
  return `There is no code ${JSON.stringify(written)}. ${hint}`;
}
