/** Reads a frame without losing what `JSON.parse` would: the digits of a large int, and the point of `1.0`. */
import { Float, isInt } from "./values.js";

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

export function parseJson(text: string): unknown {
  const marked = markNumbers(text);
  const parsed: unknown = JSON.parse(marked);
  return marked === text ? parsed : restore(parsed, 0);
}

function markNumbers(text: string): string {
  const token = /"|-?\d+(\.\d+)?([eE][+-]?\d+)?/g;
  let marked = "";
  let copied = 0;
  for (let match; (match = token.exec(text)) !== null;) {
    const [digits, fraction, exponent] = match;
    if (digits === '"') {
      token.lastIndex = endOfString(text, token.lastIndex);
      continue;
    }
    const isFloat = fraction !== undefined || exponent !== undefined;
    if (isFloat !== isInt(Number(digits))) continue;
    marked += `${text.slice(copied, match.index)}{"${MARK}":${isFloat ? digits : `"${digits}"`}}`;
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
  if (typeof number === "number") return depth < 0 ? number : new Float(number);
  for (const key of Object.keys(fields)) fields[key] = restore(fields[key], VALUE_DEPTH.get(key) ?? 0);
  return fields;
}
