import { isUtf8 } from "node:buffer";
import { Unreadable } from "./problems.js";

export type Encoding = "utf-8" | "utf-16le" | "utf-16be";

/** A file's text, with what it takes to write it back the same way. Line ends are left as they are. */
export interface Decoded {
  text: string;
  encoding: Encoding;
  bom: boolean;
  /** Invalid bytes became U+FFFD, as in kubectl, so writing the text back would change them. */
  lossy: boolean;
}

const BOM = "\uFEFF";

export function decode(bytes: Buffer): Decoded {
  const encoding = encodingOf(bytes);
  const whole = encoding === "utf-8" ? bytes.toString() : decodeUtf16(bytes, encoding);
  if (whole.includes("\0")) throw new Unreadable("The file is not text in UTF-8 or UTF-16.");
  const bom = whole.startsWith(BOM);
  return { text: bom ? whole.slice(1) : whole, encoding, bom, lossy: encoding === "utf-8" && !isUtf8(bytes) };
}

/** The inverse of `decode`, unless that was lossy. */
export function encode({ text, encoding, bom }: Omit<Decoded, "lossy">): Buffer {
  const bytes = Buffer.from(bom ? BOM + text : text, encoding === "utf-8" ? "utf8" : "utf16le");
  return encoding === "utf-16be" ? bytes.swap16() : bytes;
}

/** Without a BOM, YAML's rule applies: the first character is ASCII, so a zero byte shows the order. */
function encodingOf([first, second]: Buffer): Encoding {
  if ((first === 0xff && second === 0xfe) || second === 0) return "utf-16le";
  if ((first === 0xfe && second === 0xff) || first === 0) return "utf-16be";
  return "utf-8";
}

function decodeUtf16(bytes: Buffer, encoding: Encoding): string {
  if (bytes.length % 2 !== 0) throw new Unreadable("The file starts as UTF-16 but ends in half a character.");
  return (encoding === "utf-16be" ? Buffer.from(bytes).swap16() : bytes).toString("utf16le");
}
