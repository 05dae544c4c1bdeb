import { writeFileSync } from "node:fs";
import writeFileAtomic from "write-file-atomic";

/**
 * A reader sees the old content or the new, never a part. A symbolic link stays, and its target is replaced.
 * A file that exists keeps its owner, and its mode unless one is given.
 */
export function writeAtomically(path: string, content: string | Uint8Array, mode?: number): void {
  // Synchronous, since the library hooks signals while it writes: its hook takes a SIGTERM that went to a
  // `once` listener for unhandled, and kills the process.
  writeFileAtomic.sync(path, "", {
    mode,
    // The library's own write ignores a short count, so on a full disk it would put a cut file in place.
    tmpfileCreated: (temporary) => writeFileSync(temporary, content),
  });
}
