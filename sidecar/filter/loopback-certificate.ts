import { mkdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { detailOf } from "../../util/errors.js";
import { writeAtomically } from "../../util/atomic-write.js";
import { createAuthority, issueLeaf, type KeyPair } from "../../util/x509.js";
import { UserError } from "../../util/user-error.js";

export interface LoopbackCertificate extends KeyPair {
  ca: string;
}

// Longer than any pod lives. The CA's key is thrown away, so it can sign nothing else.
const LIFETIME_MS = 10 * 365 * 86_400_000;

/** The controller reads ca.crt once, so a restarted sidecar must come back with the same certificate. */
export async function loadOrCreateCertificate(folder: string): Promise<LoopbackCertificate> {
  const path = join(folder, "certificate.json");
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const file = await stat(path).catch(() => undefined);
    if (file && file.uid === (process.getuid?.() ?? file.uid))
      return JSON.parse(await readFile(path, "utf8")) as LoopbackCertificate;
    const authority = await createAuthority(LIFETIME_MS);
    const certificate = {
      ...(await issueLeaf(authority, ["127.0.0.1", "localhost"], LIFETIME_MS)),
      ca: authority.cert,
    };
    // A file of another user must go, or the new key would be written under that owner.
    await rm(path, { force: true });
    writeAtomically(path, JSON.stringify(certificate), 0o600);
    return certificate;
  } catch (error) {
    throw new UserError(`Cannot keep the sidecar's key in ${folder}: ${detailOf(error)}.`);
  }
}
