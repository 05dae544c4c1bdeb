// Numbers as spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 1.2E+09.

export type DecimalMark = "." | ",";

// Groups are of three digits, or in India of two before the last three.
const FORMS = {
  ".": /^(\d+(\.\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}((,\d{3})*|(,\d\d)+),\d{3}(\.\d+)?)$/i,
  ",": /^(\d+(,\d+)?(e[+-]?\d+)?|[1-9]\d{0,2}(\.\d{3})+(,\d+)?)$/i,
};

/** What the text means under each decimal mark that allows it. */
function readingsOf(text: string): { mark: DecimalMark; value: number }[] {
  const plain = text.replace(/(?<=\d)[\s'’](?=\d{3}(\D|$))/g, "");
  return ([".", ","] as const)
    .filter((mark) => FORMS[mark].test(plain))
    .map((mark) => ({
      mark,
      value: Number(plain.replaceAll(mark === "." ? "," : ".", "").replace(",", ".")),
    }))
    .filter(({ value }) => Number.isFinite(value));
}

/** The mark of the numbers that can be read in only one way, if there are some and they agree. */
export function decimalMarkAmong(texts: string[]): DecimalMark | undefined {
  const sure = texts.map(readingsOf).flatMap((readings) => (readings.length === 1 ? readings : []));
  const [mark, another] = new Set(sure.map((reading) => reading.mark));
  return another ? undefined : mark;
}

/** The number, or a sentence on why it cannot be read. */
export function parseAmount(text: string, mark: DecimalMark | undefined): number | string {
  const readings = readingsOf(text);
  const [first, second = first] = readings;
  if (!first || !second) return `${JSON.stringify(text)} is not a number of bytes.`;
  if (first.value === second.value) return first.value;
  return (
    readings.find((reading) => reading.mark === mark)?.value ??
    `${JSON.stringify(text)} could be ${first.value} or ${second.value}; write a whole number without separators.`
  );
}
