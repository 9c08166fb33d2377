/** Reads the order of an answer from its query's text, since a delta gives no positions. */
import { variablesIn } from "./filters.js";
import { closingBracket, codeOf, splitAtCommas } from "./iql.js";

export interface SortKey {
  column: number;
  descending: boolean;
}

/** The terms of its head or of its first atom by position, one for each column, and the code that follows them. */
export function leadingTerms(query: string): { terms: string[]; rest: string } {
  const code = codeOf(query)
    .replaceAll("\0", " ")
    .replace(/\bpercentile\s*<[^<>]*>/gi, "_")
    // A ranking's own mark picks rows, and does not sort the answer.
    .replace(/\b(?:top_k|top_k_threshold|within_radius)\s*<([^<>]*)>/gi, (_, list: string) => variablesIn(list).join());
  const start = code.search(/[({]/);
  if (code[start] !== "(") return { terms: [], rest: code };
  const end = closingBracket(code, start);
  return { terms: splitAtCommas(code.slice(start + 1, end)), rest: code.slice(end + 1) };
}

export function sortKeys(query: string, columns: readonly string[]): SortKey[] {
  const { terms, rest } = leadingTerms(query);
  const marksIn = (code: string) => Array.from(code.matchAll(/(\w*)\s*:\s*(asc|desc)\b/gi));
  const keyOf = (column: number, direction = ""): SortKey => ({ column, descending: /desc/i.test(direction) });
  // The leading columns may be named otherwise in the answer.
  const names = [...terms.map((term) => term.replace(/\s*:.*/s, "")), ...columns.slice(terms.length)];
  return [
    ...terms.flatMap((term, column) => marksIn(term).map(([, , direction]) => keyOf(column, direction))),
    ...marksIn(rest).map(([, name = "", direction]) => keyOf(names.indexOf(name), direction)),
  ].filter(({ column }) => column >= 0);
}
