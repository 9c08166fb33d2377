// A row of an answer, turned back into the atoms that put it there.
import { formatValue, leadingTerms, type Params, type Value } from "../client.js";
import { relations } from "../state/catalog.js";
import { atomsOf, isSimple, oneQuery, partsOf, startsWithRow, type Atom } from "./program.js";
import type { Token } from "./tokens.js";
import { atomText, type Row } from "./values.js";

/** Something that the server can be asked to prove. Stored values travel as parameters, never as its text. */
export interface Claim {
  /** A query, without its question mark. */
  text: string;
  params: Params;
  /** The same for people, with the values in place. */
  shown: string;
  /** Whether it names one row, as a why-not needs. */
  ground: boolean;
  /** The query wanted no such row. */
  negated: boolean;
}

export function claimOfRow(relation: string, row: Row): Claim {
  return {
    text: `${relation}(${row.map((_, i) => `$v${i}`).join(", ")})`,
    params: Object.fromEntries(row.map((value, i) => [`v${i}`, value])),
    shown: atomText(relation, row),
    ground: true,
    negated: false,
  };
}

const isVariable = ({ kind }: Token): boolean => kind === "variable";

export function claimOfText(typed: string): Claim {
  const text = oneQuery(typed).slice(1).trim();
  const [atom, ...others] = atomsOf(text);
  const arity = relations.peek().find(({ name }) => name === atom?.relation)?.arity;
  const isWhole = startsWithRow(text) || (partsOf(text).head === undefined && atom?.arguments.length === arity);
  const ground = isWhole && atom !== undefined && others.length === 0 && !atom.arguments.flat().some(isVariable);
  return { text, params: {}, shown: text, ground, negated: false };
}

/** With the values that a row gave the query's variables. */
function claimOfAtom(atom: Atom, bound: Map<string, Value>): Claim {
  const params: Record<string, Value> = {};
  const write = (spell: (name: string, value: Value) => string): string => {
    const terms = atom.arguments.map((term) =>
      (term[1]?.text === ":" ? term.slice(0, 1) : term)
        .map(({ text }) => (bound.has(text) ? spell(text, bound.get(text) ?? null) : text))
        .join(""),
    );
    return `${atom.relation}(${terms.join(", ")})`;
  };
  return {
    text: write((name, value) => ((params[`v${name}`] = value), `$v${name}`)),
    params,
    shown: write((_, value) => formatValue(value)),
    // A why-not takes only constants, so neither a wildcard nor arithmetic on a value.
    ground: atom.arguments.every(
      (term) => !term.some(isVariable) || (bound.has(term[0]?.text ?? "") && (term[1]?.text ?? ":") === ":"),
    ),
    negated: atom.negated,
  };
}

/** The whole query, narrowed to the values that a row gave its variables. */
function claimOfQuery(query: string, bound: Map<string, Value>): Claim {
  const { head = `(${[...bound.keys()].join(", ") || "true"})`, body } = partsOf(query);
  const write = (spell: (name: string, value: Value) => string): string =>
    `${head} <- ${[...body, ...Array.from(bound, ([name, value]) => `${name} = ${spell(name, value)}`)].join(", ")}`;
  return {
    text: write((name) => `$v${name}`),
    params: Object.fromEntries(Array.from(bound, ([name, value]) => [`v${name}`, value])),
    shown: `?${write((_, value) => formatValue(value))}`,
    ground: false,
    negated: false,
  };
}

/** One for each atom of a simple query, and otherwise one for all of it. `isRelation` tells atoms from calls. */
export function claimsOfAnswer(
  query: string,
  columns: readonly string[],
  row: Row,
  isRelation: (name: string) => boolean,
): Claim[] {
  const { terms } = leadingTerms(query);
  const bound = new Map<string, Value>();
  row.forEach((value, column) => {
    const name = terms[column]?.replace(/\s*:.*/s, "") ?? columns[column] ?? "";
    if (/^(?:[A-Z]\w*|_\w+)$/.test(name)) bound.set(name, value);
  });
  const [first, ...others] = atomsOf(query);
  const own = first && startsWithRow(query) ? [claimOfRow(first.relation, row.slice(0, terms.length))] : [];
  if (!isSimple(query)) return [...own, claimOfQuery(query, bound)];
  return [...own, ...others.filter(({ relation }) => isRelation(relation)).map((atom) => claimOfAtom(atom, bound))];
}
