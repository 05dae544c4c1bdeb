// The sections that sum a report up: its first lines, the traffic between zones, and the what-if.
import { isDeepStrictEqual } from "node:util";
import { VERDICTS } from "../../../routing/objects/reasons.js";
import { FINDINGS } from "../../../routing/plan/verdict/verdict.js";
import type { Flow } from "../../../routing/topology/spread.js";
import { groupBy, uniqueBy } from "../../../util/collections.js";
import { plural } from "../../io.js";
import { percent } from "../../text.js";
import { summarizeComparison } from "../baseline/comparison.js";
import {
  changeOf,
  describeCost,
  describeFixSaving,
  describeWeight,
  type TotalEstimate,
} from "../forecast/estimates.js";
import { isUnread, type Report } from "../report.js";
import { describeMeasuredTotal } from "../traffic/measured.js";
import { describeHistory } from "../traffic/traffic.js";
import { describeFallback } from "../what-if/asking.js";
import type { Potential } from "../what-if/potential.js";

export const VERDICT_ORDER = [...FINDINGS, ...VERDICTS.filter((verdict) => !FINDINGS.includes(verdict))];

export function summaryOf(report: Report): string[] {
  const { routes } = report;
  return [
    routes.length > 0 ? headlineOf(report) : headlineWithoutRoutes(report),
    ...(routes.some(({ assumed }) => assumed) ? [assumptionOf(report)] : []),
    ...estimatesOf(report),
    ...measurementsOf(report),
  ];
}

export function assumptionOf({ prefer }: Report): string {
  const place = prefer === "node" ? "its node, and then its zone" : "its zone";
  return `Planned as if each Service that asks for nothing asked for ${place}.`;
}

/** What --price-per-gb, --prometheus and --baseline add. */
export function measurementsOf({ pricePerGb, measured, traffic, baseline }: Report): string[] {
  const price = pricePerGb?.toLocaleString("en-US", { maximumFractionDigits: 20 });
  return [
    ...(price
      ? [`Costs and savings are in the currency of your price, ${price} for a GB across zones.`]
      : []),
    ...(measured ? [describeMeasuredTotal(measured)] : []),
    ...(traffic ? describeHistory(traffic) : []),
    ...(baseline ? summarizeComparison(baseline) : []),
  ];
}

function headlineOf({ routes }: Report): string {
  const byVerdict = groupBy(routes, ({ verdict }) => verdict);
  const counts = VERDICT_ORDER.flatMap((verdict) =>
    byVerdict.has(verdict) ? `${byVerdict.get(verdict)?.length ?? 0} ${verdict}` : [],
  );
  return `${plural(routes.length, "route")}: ${counts.join(", ")}`;
}

function headlineWithoutRoutes({ services: { length: services }, skipped, problems }: Report): string {
  const unread = skipped.filter(isUnread).length;
  return [
    unread + problems.length > 0 ? "No routes found in what was read." : "No routes found.",
    unread > 0 &&
      `${plural(unread, "object")} that may hold routes ${unread === 1 ? "was" : "were"} not read.`,
    services > 0 &&
      `${plural(services, "Service")} without a route ${services === 1 ? "asks" : "ask"} for locality.`,
  ]
    .filter(Boolean)
    .join(" ");
}

const fixCommandOf = ({ prefer }: Report): string =>
  prefer ? `nearhop fix --prefer ${prefer}` : "nearhop fix";

/** Its one saving is what fix would deliver. What other steps could add is said at each route. */
function estimatesOf(report: Report): string[] {
  const { estimate, routes } = report;
  const findings = routes.filter(({ rank }) => rank);
  if (!estimate)
    return findings.length > 0
      ? ["No estimate: the input does not show where controller and backend pods run."]
      : [];
  const { leavesZone, leavesNode, afterFix } = estimate;
  const shares = (zone: number, node: number): string =>
    `${percent(zone)} of requests leave their zone, ${percent(node)} their node.`;
  const isAsNow = (zone: number, node: number): boolean => zone === leavesZone.now && node === leavesNode.now;
  const now = [
    `Estimate for ${plural(estimate.routes, "route")}, ${describeWeight(estimate)}: ${shares(leavesZone.now, leavesNode.now)}`,
    ...describeCost(estimate),
  ];
  const fix = fixCommandOf(report);
  if (!isAsNow(afterFix.leavesZone, afterFix.leavesNode))
    return [
      ...now,
      `After ${fix}: ${shares(afterFix.leavesZone, afterFix.leavesNode)}`,
      ...describeFixSaving(afterFix),
    ];
  if (!findings.some(({ forecast }) => forecast)) return now;
  return isAsNow(leavesZone.after, leavesNode.after)
    ? [...now, "By this estimate, fixing the findings would gain nothing."]
    : [...now, `By this estimate, ${fix} would gain nothing: the findings need other steps.`];
}

/** What locality would bring the routes that ask for nothing. */
export interface WhatIfSection {
  title: string;
  lines: string[];
  /** For a shell, so never to be broken. The last line introduces it. */
  command?: string;
}

/** `total` is the estimate that heads the report, if it has a summary. */
export function whatIfOf(
  { whatIf, prefer: assumed }: Report,
  total?: TotalEstimate,
): WhatIfSection | undefined {
  if (!whatIf) return undefined;
  const { prefer, routes, planned, trafficDistribution, command, needsPipe } = whatIf;
  const count = `${plural(routes, "route")} ${routes === 1 ? "asks" : "ask"} for no locality.`;
  const title = `What if: ${prefer} routing`;
  const pipe = needsPipe ? ", pipe the same input into" : "";
  if (planned === undefined) {
    const lead =
      command === undefined ? `, ${remedyOf(whatIf)}.` : ` from where the cluster's pods run${pipe}:`;
    return { title, lines: [`${count} To forecast a saving${lead}`], command };
  }
  const next = assumed ? "the edits as a diff" : "each route's gain, risks and edits";
  const lines = [
    `${count} ${describeScope(whatIf)}`,
    ...(planned > 0 ? describeFallback(prefer, trafficDistribution) : []),
    ...describeGain(whatIf, assumed !== undefined, total),
    ...(command === undefined ? [] : [`To see ${planned > 0 ? next : "why"}${pipe}:`]),
  ];
  return { title, lines, command };
}

function remedyOf({ isFromFiles }: Potential): string {
  return isFromFiles
    ? "add --with-cluster"
    : "nearhop must see the Nodes, and running controller and backend pods";
}

function describeScope({ prefer, routes, planned = 0, leftOut = 0, trafficDistribution }: Potential): string {
  const rest = leftOut > 0 ? `, and leaves out ${leftOut}` : "";
  return planned > 0
    ? `--prefer ${prefer} plans trafficDistribution: ${trafficDistribution ?? ""} for ${planned}${rest}.`
    : `--prefer ${prefer} leaves ${routes === 1 ? "it" : "them all"} out.`;
}

/** Under --prefer the total holds it all. Otherwise a figure that differs from the total's says how the two relate. */
function describeGain(potential: Potential, isAssumed: boolean, total?: TotalEstimate): string[] {
  const { estimate, planned } = potential;
  const unchecked = "No forecast was possible, so neither gain nor overload was checked.";
  if (!estimate) return planned ? [`${unchecked} For one, ${remedyOf(potential)}.`] : [];
  if (total && (isAssumed || isDeepStrictEqual(estimate, total))) return [];
  const { routes, crossZoneBytes, afterFix } = estimate;
  const change = (key: "leavesZone" | "leavesNode"): string =>
    changeOf({ now: estimate[key].now, after: afterFix[key] });
  const costLabel = total && "Their part of today's total";
  const savingLabel = total?.afterFix.savedBytes ? "Estimated further saving a month" : undefined;
  return [
    `Estimate for ${plural(routes, "route")}, ${describeWeight(estimate)}: ${change("leavesZone")} of requests leave their zone, ${change("leavesNode")} their node.`,
    ...(crossZoneBytes === total?.crossZoneBytes ? [] : describeCost(estimate, costLabel)),
    ...(planned ? describeFixSaving(afterFix, savingLabel) : []),
  ];
}

export interface ZonePicture {
  caption: string;
  flows: Flow[];
}

/** Today, after fix, and with --prefer. None is given twice. */
export function zonePicturesOf(report: Report): ZonePicture[] {
  const { estimate, whatIf, prefer } = report;
  if (!estimate) return [];
  const { flows, leavesZone, afterFix } = estimate;
  const pictures = [
    { caption: `Now: ${percent(leavesZone.now)} cross zones`, flows: flows.now },
    {
      caption: `After ${fixCommandOf(report)}: ${percent(afterFix.leavesZone)} cross zones`,
      flows: flows.afterFix,
    },
  ];
  // Under --prefer, the main estimate holds the what-if already.
  const further = prefer ? undefined : whatIf?.estimate;
  if (whatIf && further && lookOf(further.flows.now) !== lookOf(further.flows.afterFix)) {
    const scope = further.routes === estimate.routes ? "" : `, on ${plural(further.routes, "route")}`;
    const change = changeOf({ now: further.leavesZone.now, after: further.afterFix.leavesZone });
    pictures.push({
      caption: `With --prefer ${whatIf.prefer}${scope}: ${change} cross zones`,
      flows: further.flows.afterFix,
    });
  }
  return uniqueBy(pictures, (picture) => lookOf(picture.flows));
}

/** Equal for two pictures that a reader could not tell apart. */
function lookOf(flows: Flow[]): string {
  return flows
    .map(({ from, to, share }) => `${from}\0${to}\0${percent(share)}`)
    .sort()
    .join();
}
