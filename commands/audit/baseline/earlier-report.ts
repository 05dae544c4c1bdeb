// The file of --baseline: what any release printed for `audit -o json`, however a shell saved it.
import * as v from "valibot";
import { decode } from "../../../files/read/decode.js";
import { readToLimit } from "../../../files/read/disk.js";
import { inMib, MAX_FILE_BYTES, Unreadable, whyUnreadable } from "../../../files/read/problems.js";
import { VERDICTS } from "../../../routing/objects/reasons.js";
import { detailOf, fieldOf, UserError } from "../../../util/errors.js";

const FRACTION = v.pipe(v.number(), v.minValue(0), v.maxValue(1));
const SHARE = v.object({ now: FRACTION });
const BYTES = v.optional(v.pipe(v.number(), v.finite(), v.minValue(0)));
const REASON = v.object({ code: v.string() });
const NAME = { namespace: v.string(), name: v.string() };
const ROUTE = v.object({
  kind: v.string(),
  ...NAME,
  service: v.string(),
  serviceNamespace: v.optional(v.string()),
  port: v.union([v.number(), v.string()]),
  controller: v.nullable(v.string()),
  verdict: v.picklist(VERDICTS),
  reasons: v.array(REASON),
  assumed: v.optional(v.boolean()),
  forecast: v.optional(
    v.object({ leavesZone: SHARE, leavesNode: SHARE, bytes: BYTES, crossZoneBytes: BYTES }),
  ),
  measured: v.optional(v.object({ leavesZone: FRACTION })),
});
const REPORT = v.object({
  schemaVersion: v.literal(1),
  prefer: v.optional(v.picklist(["zone", "node"])),
  routes: v.array(ROUTE),
  services: v.optional(v.array(v.object({ ...NAME, reasons: v.array(REASON) })), []),
  sidecars: v.optional(v.array(v.object({ kind: v.string(), ...NAME, reason: REASON })), []),
  problems: v.array(v.unknown()),
});

/** What a comparison reads of a route, in either report. */
export type ComparedRoute = v.InferOutput<typeof ROUTE>;
export type EarlierReport = v.InferOutput<typeof REPORT> & { file: string };

const HOW = "A baseline is what `nearhop audit -o json` printed.";

export async function readEarlierReport(file: string): Promise<EarlierReport> {
  const value = parseJson(await readText(file), file);
  const result = v.safeParse(REPORT, value, { abortEarly: true });
  if (result.success) return { ...result.output, file };
  throw new UserError(`${file} ${faultOf(value, result.issues[0])}`);
}

async function readText(file: string): Promise<string> {
  try {
    const bytes = await readToLimit(file);
    if (bytes.length > MAX_FILE_BYTES) throw new Unreadable(`It is larger than ${inMib(MAX_FILE_BYTES)}.`);
    return decode(bytes).trim();
  } catch (error) {
    throw new UserError(`Cannot read the baseline ${file}: ${whyUnreadable(error)}`);
  }
}

function parseJson(text: string, file: string): unknown {
  if (text === "")
    throw new UserError(
      `The baseline ${file} is empty. If the output goes to the same file, the shell has emptied it.`,
    );
  try {
    return JSON.parse(text);
  } catch (error) {
    if (!text.startsWith("{")) throw new UserError(`${file} is not JSON. ${HOW}`);
    throw new UserError(`The baseline ${file} is cut short or damaged: ${detailOf(error)}.`);
  }
}

function faultOf(value: unknown, issue: v.BaseIssue<unknown>): string {
  const version = fieldOf(value, "schemaVersion");
  if (typeof version === "number" && version > 1)
    return `has schemaVersion ${version}, and this nearhop reads only 1. Use a newer nearhop.`;
  if (fieldOf(value, "runs")) return `is SARIF. ${HOW}`;
  if (version !== 1 || !fieldOf(value, "routes")) return `is not an audit's report. ${HOW}`;
  const fault = issue.input === undefined ? "is missing" : `cannot be ${detailOf(issue.received)}`;
  return `is not a report that this nearhop can read: ${v.getDotPath(issue) ?? ""} ${fault}.`;
}
