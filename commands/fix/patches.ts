// `fix -o kustomize`: the edits as a `patches` list, for a kustomization or a HelmRelease's postRenderers.
import type { FieldChange } from "../../files/edit/changes.js";
import type { FoundObject } from "../../files/index.js";
import { patchEntries, toYaml, type PatchEntry } from "../../files/kustomize/patches.js";
import {
  annotationOf,
  HELM_RELEASE,
  identityOf,
  MANAGED,
  namespaceOf,
  ownEditsOf,
  type IngressOrService,
} from "../../routing/index.js";
import { groupBy, sortedBy } from "../../util/collections.js";
import { warnOfProblems, type Input } from "../input.js";
import { plural, printable, warn, type CommandResult, type Io } from "../io.js";
import { readInput } from "../read-input.js";
import type { Fix } from "./batches.js";
import { changesFor } from "./changes.js";
import { planFileWork } from "./file-work.js";
import { nothingToFixIn, warnOfSkipped } from "./outcome.js";
import { templateFinder } from "./rendered.js";
import type { FixRequest } from "./request.js";
import { kindAndName, namespacesToTellApart, overlayPatches } from "./targets.js";
import { planWork } from "./work.js";

interface Wanted {
  object: IngressOrService;
  changes: FieldChange[];
}

/** The patches that belong in one place. */
interface PatchSection {
  heading: string;
  entries: PatchEntry[];
}

export async function printPatches(request: FixRequest, io: Io): Promise<CommandResult> {
  const input = await readInput(request, io, "fix");
  const { manifests } = input;
  const work = manifests
    ? planFileWork(input, manifests, request)
    : { ...planWork(input, request), problems: [] };
  const wanted = work.batches
    .flatMap(({ fixes }) => fixes.map((fix) => ({ object: fix.object, changes: changesOf(fix, input) })))
    .filter(({ changes }) => changes.length > 0);
  if (wanted.length > 0) io.stdout.write(`patches:\n${sectionsOf(wanted, input).map(render).join("")}`);

  const problems = [...input.problems, ...work.problems];
  warnOfProblems(io, problems);
  if (manifests) warnOfSkipped(io, manifests);
  for (const note of work.notes) warn(io, note);
  if (input.problems.length > 0)
    warn(
      io,
      "Part of the input could not be read, and a hazard may hide there, so do not rely on these patches.",
    );
  if (problems.length > 0) return "failed";
  warn(
    io,
    wanted.length > 0
      ? `${plural(wanted.length, "object")} would change. ${WHERE}`
      : nothingToFixIn(manifests),
  );
  return wanted.length > 0 ? "findings" : "ok";
}

const WHERE = "Add the patches to a kustomization, or to a HelmRelease under spec.postRenderers[].kustomize.";

/** What the server put on a live object is in no manifest, so no patch can take it away. */
function changesOf(fix: Fix, { manifests, minor }: Input): FieldChange[] {
  const changes = changesFor(fix, minor);
  if (manifests?.copiesOf(fix.object).length) return changes;
  const { annotations, trafficDistribution } = ownEditsOf(fix.object);
  const own = [...Object.keys(annotations), ...(trafficDistribution ? ["trafficDistribution"] : [])];
  return changes.filter(
    ({ path, value }) => path.at(-1) !== MANAGED && !(value === null && own.includes(path.at(-1) ?? "")),
  );
}

function sectionsOf(wanted: readonly Wanted[], { cache, manifests, overlays = [] }: Input): PatchSection[] {
  const copiesOf = (object: IngressOrService): FoundObject[] => manifests?.copiesOf(object) ?? [];
  const built = overlays.map((overlay) => {
    const inOverlay = wanted.flatMap((each) =>
      copiesOf(each.object).flatMap(({ file, offset }) => (file === overlay.file ? { ...each, offset } : [])),
    );
    return { heading: `For ${overlay.file}`, entries: overlayPatches(overlay, inOverlay) };
  });
  const isBuilt = ({ object }: Wanted): boolean =>
    copiesOf(object).some(({ file }) => overlays.some((overlay) => overlay.file === file));
  const namesakes = groupBy([...cache.list("Ingress"), ...cache.list("Service")], kindAndName);
  const templateOf = manifests && templateFinder(manifests);
  const others = sortedBy(wanted, ({ object }) => namespaceOf(object))
    .filter((each) => !isBuilt(each))
    .map(({ object, changes }) => {
      const all = (namesakes.get(kindAndName(object)) ?? []).map(namespaceOf);
      const namespaces = namespacesToTellApart(namespaceOf(object), all);
      return {
        heading: identityOf(object) + sourceOf(object, templateOf?.(object)),
        entries: patchEntries({ kind: object.kind, name: object.metadata.name, namespaces }, changes),
      };
    });
  return [...built, ...others].filter(({ entries }) => entries.length > 0);
}

function sourceOf(object: IngressOrService, template: string | undefined): string {
  if (template !== undefined) return `, from ${template}`;
  const release = annotationOf(object, HELM_RELEASE);
  return release === undefined ? "" : `, from the Helm release ${release}`;
}

function render({ heading, entries }: PatchSection): string {
  return `# ${printable(heading)}\n${toYaml(entries)}`.replace(/^(?=.)/gm, "  ");
}
