import {
  snippetCompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";

import { relations, variablesOf } from "../state/catalog.js";
import { AGGREGATES, closes, CONNECTIVES, KEYWORDS, opens, tokenize, VERBS, type Token } from "./tokens.js";

const COMMANDS: Completion[] = Object.entries({
  ".why": "prove the rows of a query",
  ".why_not": "explain a missing row",
  ".whatif": "try the writes above",
  ".debug": "show a query's plan",
  ".rel": "list or alter the relations",
  ".rule": "list the rules",
  ".catalog": "describe all relations",
  ".key": "declare or list keys",
  ".expire": "declare or list expiries",
  ".strict": "refuse likely mistakes",
  ".index": "vector indexes",
  ".session": "list session data",
  ".kg": "graphs and grants",
  ".rights": "what you may do",
  ".status": "the server's health",
}).map(([label, detail]) => ({ label, detail }));

const FUNCTIONS: Completion[] = Object.entries(FUNCTION_ARGUMENTS)
  .filter(([label]) => label !== "if" && label !== "json_items")
  .map(([label, detail]) => snippetCompletion(`${label}(\${})`, { label, detail, boost: -2 }));

const WORDS: Completion[] = [
  ...[...KEYWORDS, ...VERBS, ...CONNECTIVES].map((label) => ({ label, boost: -1 })),
  snippetCompletion("if(${test}, ${then}, ${otherwise})", { label: "if", detail: "(test, a, b)", boost: -1 }),
  snippetCompletion("json_items(${})", { label: "json_items", detail: "(json), after in", boost: -2 }),
  ...AGGREGATES.map((label) =>
    snippetCompletion(`${label}<${label === "percentile" ? "${95}, " : ""}\${}>`, {
      label,
      detail: "aggregate",
      boost: -1,
    }),
  ),
];

function relationOptions(withArguments: boolean): Completion[] {
  return relations.value.map((relation) => {
    const variables = variablesOf(relation);
    const option = { label: relation.name, detail: `(${variables.join(", ")})`, boost: 2 };
    const fields = variables.map((name) => `\${${name}}`).join(", ");
    return withArguments ? snippetCompletion(`${relation.name}(${fields})`, option) : option;
  });
}

/** Where a column's name may follow these tokens: the columns that the atom has not named yet. */
function columnOptions(tokens: Token[]): Completion[] | undefined {
  const open: number[] = [];
  tokens.forEach((token, i) => (opens(token) ? open.push(i) : closes(token) && open.pop()));
  const brace = open.at(-1) ?? 0;
  if (tokens[brace]?.text !== "{" || !["{", ","].includes(tokens.at(-1)?.text ?? "")) return undefined;
  // The rows of a list, as in +r[{a: 1}], have their relation before the square bracket.
  const outer = open.at(-2) ?? 0;
  const name = tokens[(tokens[outer]?.text === "[" ? outer : brace) - 1]?.text;
  const named = tokens.slice(brace).flatMap(({ kind, text }) => (kind === "column" ? [text] : []));
  return (relations.value.find((relation) => relation.name === name)?.columns ?? [])
    .filter((column) => !named.includes(column.name))
    .map(({ name: label, type }, i) => ({ label, detail: type, apply: `${label}: `, boost: Math.max(-99, -i) }));
}

export function complete(context: CompletionContext): CompletionResult | null {
  const line = context.state.doc.lineAt(context.pos);
  const tokens = tokenize(line.text.slice(0, context.pos - line.from));
  const last = tokens.at(-1);
  const touching = last && line.from + last.to === context.pos ? last : undefined;
  if (touching?.kind === "string" || touching?.kind === "comment") return null;
  if (touching?.kind === "command") return { from: line.from + touching.from, options: COMMANDS, validFor: /^\.\w*$/ };

  const word = context.matchBefore(/[A-Za-z_]\w*/);
  const from = word?.from ?? context.pos;
  const columns = columnOptions(tokenize(context.state.sliceDoc(0, from)).filter(({ kind }) => kind !== "comment"));
  if (columns) return { from, options: columns, validFor: /^\w*$/ };
  if (!word && !context.explicit && touching?.text !== "?") return null;
  if (touching?.kind === "variable") {
    const names = new Set(
      tokenize(line.text)
        .filter((token) => token.kind === "variable")
        .map((token) => token.text),
    );
    names.delete(touching.text);
    return context.explicit ? { from, options: [...names].map((label) => ({ label })) } : null;
  }
  const namesOnly = /^\s*\.(?!why|whatif|debug|subscribe)/.test(line.text);
  const options = relationOptions(!namesOnly && !/[({]/.test(context.state.sliceDoc(context.pos, context.pos + 1)));
  const startsAtom = namesOnly || /\?\s*$/.test(context.state.sliceDoc(line.from, from));
  return { from, options: startsAtom ? options : [...options, ...WORDS, ...FUNCTIONS], validFor: /^([a-z]\w*)?$/ };
}
