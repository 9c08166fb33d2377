/**
 * Refuses a `where` that does not narrow its rows. A condition that shares no variable with a row holds for all rows or
 * for none. With a misspelt variable, a test of permissions then lets every row through, and a delete takes them all.
 */
import { CompileError } from "./errors.js";
import { closingBracket, codeOf, splitAtCommas } from "./iql.js";

export const variablesIn = (code: string): string[] => code.match(/(?<![\w$.])(?:[A-Z]\w*|_\w+)/g) ?? [];

/** Those in the branches of an `or` too, where a misspelt variable does as much harm. */
function literals(code: string): string[] {
  return splitAtCommas(code, /(,|\sor\s)/).flatMap((part) =>
    part.startsWith("(") && closingBracket(part, 0) === part.length - 1 ? literals(part.slice(1, -1)) : [part],
  );
}

/**
 * All are IQL: the `terms` of the patterns that are matched, the other terms that are `shown` in the answer or written,
 * and the conditions. Those that are plainly about something else may stand alone: one with no variable, and any beside
 * a pattern that picks its rows by a value.
 */
export function checkFilter(terms: readonly string[], shown: readonly string[], conditions: readonly string[]): void {
  const isValue = (term: string): boolean => term.startsWith("$");
  const own = variablesIn([...terms, ...shown].join(", "));
  if (conditions.length === 0 || (own.length === 0 && !terms.includes("_"))) return;
  const parts = conditions.map(codeOf).flatMap(literals);
  const joined = new Set(own);
  let loose = parts.map(variablesIn);
  for (let size = -1; size < joined.size;) {
    size = joined.size;
    const reached = loose.filter((names) => names.some((name) => joined.has(name)));
    for (const name of reached.flat()) joined.add(name);
    loose = loose.filter((names) => !reached.includes(names));
  }
  const uses = loose.flat();
  const stray = uses.find((name) => !name.startsWith("_") && uses.indexOf(name) === uses.lastIndexOf(name));
  const hasWildcard = parts.some((part) => /(?<![\w$])_(?!\w)/.test(part) && !part.startsWith("!"));
  const isSwitch = terms.some(isValue) || (uses.length === 0 && !hasWildcard);
  if (stray === undefined && (loose.length < parts.length || isSwitch)) return;
  const named = [...new Set(own.filter((name) => !name.startsWith("_")))].join(", ");
  throw new CompileError(
    `${stray ? `The condition on ${stray}` : "The where"} never mentions the row, so it would hold for every row or ` +
      `for none. ${named ? `Use a variable of the row: ${named}.` : "Give the pattern a variable, and use it."}`,
  );
}
