// A row of an answer, turned back into the atoms that put it there.
import { formatValue, type Params, type Value } from "../client.js";
import { atomsOf, oneQuery, type Atom } from "./program.js";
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
  const atoms = atomsOf(text);
  const ground = atoms.length === 1 && !atoms[0]?.arguments.flat().some(isVariable);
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

/** One for each atom of the query. `isRelation` tells atoms from calls. */
export function claimsOfAnswer(
  query: string,
  columns: readonly string[],
  row: Row,
  isRelation: (name: string) => boolean,
): Claim[] {
  const [first, ...others] = atomsOf(query);
  if (!first) return [];
  const arity = first.arguments.length;
  const bound = new Map<string, Value>();
  row.forEach((value, column) => {
    const term = first.arguments[column];
    const plain = term?.[0] && isVariable(term[0]) && (term[1]?.text ?? ":") === ":" ? term[0].text : undefined;
    const name = column < arity ? plain : columns[column];
    if (name !== undefined && name !== "_") bound.set(name, value);
  });
  return [
    claimOfRow(first.relation, row.slice(0, arity)),
    ...others.filter(({ relation }) => isRelation(relation)).map((atom) => claimOfAtom(atom, bound)),
  ];
}
