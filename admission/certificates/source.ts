import { createAuthority, issueLeaf, type KeyPair } from "../../util/x509.js";
import { YEAR_MS } from "./shared.js";

/** Supplies the server's certificate, and each one that replaces it. */
export interface CertificateSource {
  /** Resolves once `use` has been called for the first time. */
  start(use: (pair: KeyPair) => void): Promise<void>;
  stop(): void;
  /** False while the API server is known not to accept it. Absent where trust is another's job. */
  readonly isTrusted?: boolean;
}

/** A certificate for loopback that nothing trusts: enough to try the server on files. */
export const throwawayCertificate: CertificateSource = {
  async start(use) {
    use(await issueLeaf(await createAuthority(YEAR_MS), ["localhost", "127.0.0.1", "::1"], YEAR_MS));
  },
  stop: () => undefined,
};
