// Which controllers a run covers, and where their charts and images are.
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { ControllerData } from "../data/controller.js";
import { CONTROLLERS } from "../data/index.js";

export interface Selected {
  data: ControllerData;
  /** Holds `chart/` and `images/`. Unset for a controller that needs none. */
  folder?: string;
}

/** Without ids: every controller if `root` is given, and otherwise those that need no folder. */
export function selectControllers(ids: string[], root: string | undefined): Selected[] {
  const wanted = ids.length > 0 ? ids.map(byId) : CONTROLLERS.filter(({ chart }) => root || !chart);
  return wanted.map((data) => ({ data, folder: data.chart && folderOf(data.id, root) }));
}

function byId(id: string): ControllerData {
  const data = CONTROLLERS.find((each) => each.id === id);
  if (data) return data;
  throw new Error(
    `There is no controller ${id}. Choose from ${CONTROLLERS.map((each) => each.id).join(", ")}.`,
  );
}

function folderOf(id: string, root: string | undefined): string {
  if (!root)
    throw new Error(`${id} needs its chart and images: name their folder with --from. See test/README.md.`);
  const folder = resolve(root, id);
  const missing = ["chart/Chart.yaml", "images"]
    .map((part) => join(folder, part))
    .find((path) => !existsSync(path));
  if (missing) throw new Error(`${id} was asked for, and ${missing} is missing. See test/README.md.`);
  return folder;
}
