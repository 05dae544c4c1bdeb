/** A stretch of a file's text. */
export interface Source {
  text: string;
  /** The file's line on which it starts, from 1. */
  line: number;
  /** Where it starts in the file's text. */
  offset: number;
}

const LF = 0x0a;
const CR = 0x0d;

/** Returns a function from an offset in the source to its line in the file. Nearby offsets cost little. */
export function lineCounter({ text, line }: Pick<Source, "text" | "line">): (offset: number) => number {
  let at = 0;
  const breakAt = (index: number): number => {
    const code = text.charCodeAt(index);
    return code === LF || (code === CR && text.charCodeAt(index + 1) !== LF) ? 1 : 0;
  };
  return (offset) => {
    while (at < offset) line += breakAt(at++);
    while (at > offset) line -= breakAt(--at);
    return line;
  };
}

/** Returns a function that cuts stretches out of the source. */
export function cutter(source: Source): (start: number, end?: number) => Source {
  const lineAt = lineCounter(source);
  return (start, end) => ({
    text: source.text.slice(start, end),
    line: lineAt(start),
    offset: source.offset + start,
  });
}

/** The offset of the first thing that is not space, a comment, a directive or a marker; -1 if none is. */
export function contentStart(text: string): number {
  const filler = /\s+|#.*|^%.*|(?:---|\.\.\.)(?!\S)/my;
  let at = 0;
  while (filler.test(text)) at = filler.lastIndex;
  return at < text.length ? at : -1;
}

/** The offset after what a sticky pattern matches at `at`; `at` itself if it does not match. */
export function after(sticky: RegExp, text: string, at: number): number {
  sticky.lastIndex = at;
  return sticky.test(text) ? sticky.lastIndex : at;
}
