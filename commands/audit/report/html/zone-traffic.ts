// Which pictures of the traffic between zones a report gets. None is drawn twice.
import { uniqueBy } from "../../../../util/collections.js";
import { plural } from "../../../io.js";
import { percent } from "../../../text.js";
import type { Flow } from "../../../../routing/index.js";
import type { NowAndAfter, TotalEstimate } from "../estimates.js";
import { changeOf } from "../figures.js";
import type { Report } from "../report.js";
import { markup, type Markup } from "./markup.js";
import { pictureOf } from "./picture.js";

interface Scene {
  caption: string;
  flows: Flow[];
}

function sceneOf(label: string, { flows, leavesZone }: TotalEstimate, when: keyof NowAndAfter): Scene {
  return { caption: `${label}: ${percent(leavesZone[when])} cross zones`, flows: flows[when] };
}

/** Equal for two scenes that a reader could not tell apart. */
function lookOf(flows: Flow[]): string {
  return flows
    .map(({ from, to, share }) => `${from}\0${to}\0${percent(share)}`)
    .sort()
    .join();
}

/** Under --prefer, the main estimate holds the what-if already. */
function whatIfScenes({ whatIf, prefer, estimate }: Report): Scene[] {
  if (prefer !== undefined || !whatIf?.estimate) return [];
  const { routes, leavesZone, flows } = whatIf.estimate;
  if (lookOf(flows.now) === lookOf(flows.after)) return [];
  const scope = routes === estimate?.routes ? "" : `, on ${plural(routes, "route")}`;
  return [
    {
      caption: `With --prefer ${whatIf.prefer}${scope}: ${changeOf(leavesZone)} cross zones`,
      flows: flows.after,
    },
  ];
}

export function zoneTrafficOf(report: Report): Markup | undefined {
  const { estimate } = report;
  if (!estimate) return undefined;
  const scenes = uniqueBy(
    [
      sceneOf("Now", estimate, "now"),
      sceneOf("With every finding fixed", estimate, "after"),
      ...whatIfScenes(report),
    ],
    ({ flows }) => lookOf(flows),
  );
  const zones = [
    ...new Set(scenes.flatMap(({ flows }) => flows.flatMap(({ from, to }) => [from, to]))),
  ].sort();
  return markup`<h2>Estimated traffic between zones</h2>
<p class="soft">Requests that <b class="near">stay in their zone</b>, and those that <b class="far">cross zones</b>.</p>
<div class="pictures">${scenes.map(({ caption, flows }) => pictureOf(caption, flows, zones))}</div>`;
}
