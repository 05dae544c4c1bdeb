import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CHECKOUT } from "./paths.js";

const CACHE = join(homedir(), ".cache/nearhop/builds");

/** The folder of a commit from the checkout's history, built with the checkout's dependencies. */
export function earlierBuild(commit: string): string {
  const folder = join(CACHE, commit);
  if (existsSync(folder)) return folder;

  mkdirSync(CACHE, { recursive: true });
  // Built aside and then renamed, so that a killed run leaves no half of a build under that name.
  const draft = mkdtempSync(`${folder}-`);
  try {
    unpack(commit, draft);
    symlinkSync(join(CHECKOUT, "node_modules"), join(draft, "node_modules"));
    execFileSync(process.execPath, ["build.js"], { cwd: draft });
    // The cache outlives this checkout.
    rmSync(join(draft, "node_modules"));
    renameSync(draft, folder);
  } catch (error) {
    // Another run may have finished the same build first.
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

function unpack(commit: string, folder: string): void {
  const { status, stdout, stderr, error } = spawnSync("git", ["archive", commit], {
    cwd: CHECKOUT,
    maxBuffer: Infinity,
  });
  if (status !== 0) {
    throw new Error(
      `Commit ${commit} could not be read from the history of ${CHECKOUT}. ` +
        `In a shallow clone, run: git fetch --unshallow\n${String(error ?? stderr)}`,
    );
  }
  execFileSync("tar", ["--extract", "--no-same-owner"], { cwd: folder, input: stdout });
}
