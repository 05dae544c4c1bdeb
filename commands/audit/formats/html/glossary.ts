// The manual's entry for each code in a report. It is part of the page, so its links need no network.
import { stepsFor } from "../../../../routing/objects/reasons.js";
import { DIAGNOSES, readEntries, withoutLinks, type ManualEntry } from "../../../explain/manual.js";
import type { Report } from "../../report.js";
import { markup, prose, type Markup } from "./markup.js";

export class Glossary {
  private readonly entries: Map<string, ManualEntry>;
  private readonly linked = new Set<string>();

  constructor({ routes, services, sidecars }: Report) {
    const reasons = [
      ...[...routes, ...services].flatMap((each) => each.reasons),
      ...sidecars.map(({ reason }) => reason),
    ];
    const codes = new Set<string>([
      ...routes.map(({ verdict }) => verdict),
      ...reasons.map(({ code }) => code),
    ]);
    const own = readEntries().filter(({ code, group }) => codes.has(code) && group !== DIAGNOSES);
    this.entries = new Map(own.map((entry) => [entry.code, entry]));
  }

  linkTo(code: string): Markup | undefined {
    if (!this.entries.has(code)) return undefined;
    this.linked.add(code);
    return markup`<a href="#code-${code}">${code}</a>`;
  }

  /** The text, with each of its codes linked. */
  text(text: string): Markup {
    return prose(text, (code) => this.linkTo(code));
  }

  /** The entries that have been linked so far. */
  section(): Markup | undefined {
    const shown = [...this.entries.values()].filter(({ code }) => this.linked.has(code));
    if (shown.length === 0) return undefined;
    return markup`<h2>What the codes mean</h2>
<p class="soft">A controller's switch is the annotation that makes it dial a Service's ClusterIP in place of its pods.
<code>nearhop explain CODE</code> prints the same entries, with links into the manual.</p>
<div class="glossary">${shown.map(entryOf)}</div>`;
  }
}

function entryOf({ code, group, paragraphs, reason }: ManualEntry): Markup {
  const steps = (reason ? stepsFor({ code: reason }) : []).join(" ");
  const texts = steps ? [...paragraphs, `Do: ${steps}`] : paragraphs;
  return markup`<section id="code-${code}"><h3>${code} <span class="soft">${group}</span></h3>${texts.map(paragraphOf)}</section>`;
}

function paragraphOf(markdown: string): Markup {
  const parts = withoutLinks(markdown).split("`");
  return markup`<p>${parts.map((part, index) => (index % 2 === 1 ? markup`<code>${prose(part)}</code>` : prose(part)))}</p>`;
}
