/** Reads a frame without losing what `JSON.parse` would: the digits of a large int, and the point of `1.0`. */
import { Decimal } from "./decimal.js";
import { Float, isInt, type Value } from "./values.js";

// Such a number is swapped for an object with this key, which no frame has, before `JSON.parse` sees it.
const MARK = "#";

/** How many arrays lie between a field and its values. Any array deeper than that is a vector. */
const VALUE_DEPTH = new Map([
  ["rows", 2],
  ["inserted", 2],
  ["retracted", 2],
  ["sample_inputs", 2],
  ["full_inputs", 2],
  ["args", 1],
]);

/** Gives what is to stand for a number's text, or nothing if `JSON.parse` reads it well. */
type Swap = (digits: string, isFloat: boolean) => string | undefined;

const markLossy: Swap = (digits, isFloat) =>
  isFloat === isInt(Number(digits)) ? `{"${MARK}":${isFloat ? digits : `"${digits}"`}}` : undefined;

export function parseJson(text: string, swap = markLossy): unknown {
  const marked = swapNumbers(text, swap);
  const parsed: unknown = JSON.parse(marked);
  return marked === text ? parsed : restore(parsed, 0);
}

/** A proof does not tell the types of its values. A number that no float or int is written as is a decimal. */
export function parseProofs(text: string): unknown {
  return parseJson(text, (digits, isFloat) => {
    const isDecimal = isFloat ? !isFloatText(digits) : BigInt.asIntN(64, BigInt(digits)) !== BigInt(digits);
    return isDecimal ? `{"${MARK}":["${digits}"]}` : markLossy(digits, isFloat);
  });
}

function isFloatText(digits: string): boolean {
  if (/e/i.test(digits)) return true;
  const number = Number(digits);
  if (digits.endsWith(".0") && BigInt(digits.slice(0, -2)) === BigInt(number)) return true;
  const significant = (text: string): string => text.replace(/e.*|\D/g, "").replace(/^0+|0+$/g, "");
  return !/\.\d+0$/.test(digits) && significant(digits) === significant(String(number));
}

/** Each number stays text. */
export function parseDigits(text: string): unknown {
  return JSON.parse(swapNumbers(text, (digits) => `"${digits}"`));
}

/** `digits` are the same rows, from `parseDigits`. */
export function restoreDecimals(rows: Value[][], digits: string[][], positions: readonly number[]): void {
  rows.forEach((row, index) => {
    for (const position of positions) {
      const text = digits[index]?.[position];
      // Other values may share the column, and a number with an exponent is a float.
      if (typeof row[position] !== "string" && typeof text === "string" && !/e/i.test(text))
        row[position] = new Decimal(text);
    }
  });
}

function swapNumbers(text: string, swap: Swap): string {
  const token = /"|-?\d+(\.\d+)?([eE][+-]?\d+)?/g;
  let marked = "";
  let copied = 0;
  for (let match; (match = token.exec(text)) !== null;) {
    const [digits, fraction, exponent] = match;
    if (digits === '"') {
      token.lastIndex = endOfString(text, token.lastIndex);
      continue;
    }
    const swapped = swap(digits, fraction !== undefined || exponent !== undefined);
    if (swapped === undefined) continue;
    marked += text.slice(copied, match.index) + swapped;
    copied = token.lastIndex;
  }
  return copied === 0 ? text : marked + text.slice(copied);
}

function endOfString(text: string, from: number): number {
  for (let quote = text.indexOf('"', from); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text[quote - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

function restore(node: unknown, depth: number): unknown {
  if (typeof node !== "object" || node === null) return node;
  if (Array.isArray(node)) return node.map((item) => restore(item, depth - 1));
  const fields = node as Record<string, unknown>;
  const number = fields[MARK];
  if (typeof number === "string") return BigInt(number);
  if (Array.isArray(number)) return new Decimal(number[0] as string);
  if (typeof number === "number") return depth < 0 ? number : new Float(number);
  for (const key of Object.keys(fields)) fields[key] = restore(fields[key], VALUE_DEPTH.get(key) ?? 0);
  return fields;
}
