import { compareText } from "../util/collections.js";
import { MAX_DEPTH } from "./limits.js";

export interface Location {
  file: string;
  /** From 1. It is 1 too for what concerns a whole file. */
  line: number;
}

export interface Problem extends Location {
  message: string;
}

/** Why a file or a document cannot be read. */
export class Unreadable extends Error {
  constructor(
    message: string,
    readonly line = 1,
  ) {
    super(message);
  }
}

export const TEMPLATE_ADVICE = "render it first, with `helm template` or `envsubst` for example";
export const TOO_DEEP = `The document is nested more than ${MAX_DEPTH} levels deep.`;

export function compareLocations(a: Location, b: Location): number {
  return compareText(a.file, b.file) || a.line - b.line;
}
