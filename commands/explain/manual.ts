// What each code means. The texts are in a file that is read on demand, so that no other command loads them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { REASON_CODES, type ReasonCode } from "../../routing/objects/reasons.js";
import { packageFile } from "../../util/version.js";
import { yamlLibrary } from "../../util/yaml.js";

/** One heading of docs/reasons.md. Its texts are Markdown. */
export interface Topic {
  title: string;
  /** What holds for each of its codes. */
  intro?: string;
  codes: Record<string, string>;
}

export interface ManualEntry {
  code: string;
  /** The heading that it stands under. */
  group: string;
  /** Markdown. */
  paragraphs: string[];
  /** Unset for a verdict or a diagnosis. */
  reason?: ReasonCode;
  /** Where it is written: a file, and an anchor in it. */
  place: string;
}

export const MANUAL_FOLDER = packageFile("docs");
export const DIAGNOSES = "Diagnoses of trace";

const LINK = /\[([^[\]]+)\]\(([^()]+)\)/g;

export function withoutLinks(markdown: string): string {
  return markdown.replace(LINK, "$1");
}

export function linksIn(markdown: string): string[] {
  return Array.from(markdown.matchAll(LINK), ([, , target = ""]) => target);
}

export function readTopics(): Topic[] {
  return yamlLibrary().load(readFileSync(join(MANUAL_FOLDER, "meanings.yaml"), "utf8")) as Topic[];
}

export function reasonNamed(code: string): ReasonCode | undefined {
  return REASON_CODES.find((each) => each === code);
}

/** A word that is both a verdict and a diagnosis has two entries. */
export function readEntries(): ManualEntry[] {
  return readTopics().flatMap(({ title, intro, codes }) =>
    Object.entries(codes).map(([code, meaning]) => {
      const reason = reasonNamed(code);
      const paragraphs = intro ? [meaning, `${title}: ${intro}`] : [meaning];
      const place = `reasons.md#${reason ?? title.toLowerCase().replaceAll(" ", "-")}`;
      return { code, group: title, paragraphs, reason, place };
    }),
  );
}
