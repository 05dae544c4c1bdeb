const NEWLINE = 0x0a;

export class LineTooLongError extends Error {}

/**
 * Cuts a byte stream into lines, without their newline. Only whole lines are decoded, so a character may
 * span chunks. Throws `LineTooLongError` as soon as a line outgrows the bound.
 */
export async function* readLines(
  chunks: AsyncIterable<Buffer> | Iterable<Buffer>,
  maxLineBytes: number,
): AsyncGenerator<string> {
  let pending: Buffer[] = [];
  let pendingBytes = 0;
  const hold = (bytes: Buffer): void => {
    pendingBytes += bytes.length;
    if (pendingBytes > maxLineBytes) throw new LineTooLongError(`a line is over ${maxLineBytes} bytes long`);
    pending.push(bytes);
  };
  const take = (): string => {
    const line = Buffer.concat(pending).toString();
    pending = [];
    pendingBytes = 0;
    return line;
  };

  for await (const chunk of chunks) {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end !== -1; end = chunk.indexOf(NEWLINE, start)) {
      hold(chunk.subarray(start, end));
      start = end + 1;
      yield take();
    }
    if (start < chunk.length) hold(chunk.subarray(start));
  }
  if (pendingBytes > 0) yield take();
}
