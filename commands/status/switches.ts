// The switches that users wrote, which nearhop's stop buttons do not reach.
import { PLAN_KINDS } from "../../kube/kinds.js";
import { filterDefeatOf, type WrittenSwitch } from "../../routing/index.js";
import { abbreviated } from "../../util/collections.js";
import { writtenSwitchesOn } from "../still-acting.js";
import { failed, passed, type StatusLine } from "./check.js";
import { cacheWith, type ClusterReading } from "./cluster.js";

const MAX_NAMED = 10;

export function checkSwitches(reading: ClusterReading): StatusLine | [] {
  cacheWith(reading, PLAN_KINDS.routes, "shown");
  const routes = reading.routes();
  const names = (switches: WrittenSwitch[]): string =>
    abbreviated(
      switches.map(({ where }) => where),
      MAX_NAMED,
    );
  const commands = (switches: WrittenSwitch[]): string[] =>
    switches.slice(0, MAX_NAMED).flatMap(({ command }) => command ?? []);
  const defeating = writtenSwitchesOn(routes.filter(({ resolved }) => resolved && filterDefeatOf(resolved)));
  if (defeating.length > 0)
    return failed(
      "switches",
      `The filter does nothing for the routes behind ${names(defeating)}. nearhop fix takes such an annotation out of your manifests.`,
      commands(defeating).join(" && ") || "Turn that setting off.",
    );
  const written = writtenSwitchesOn(routes);
  if (written.length === 0) return [];
  const message = `These are your own, so nearhop neither guards nor reverts them: ${names(written)}. To be rid of one, remove it from your manifests too.`;
  return passed("switches", message, commands(written));
}
