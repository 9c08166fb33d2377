import {
  snippetCompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
} from "@codemirror/autocomplete";

import { relations, variablesOf } from "../state/catalog.js";
import { AGGREGATES, KEYWORDS, tokenize, VERBS } from "./tokens.js";

const COMMANDS: Completion[] = Object.entries({
  ".why": "prove the rows of a query",
  ".why_not": "explain a missing row",
  ".whatif": "try the writes above",
  ".debug": "show a query's plan",
  ".rel": "list the relations",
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

const FUNCTIONS: Completion[] = Object.entries(FUNCTION_ARGUMENTS).map(([label, detail]) =>
  snippetCompletion(`${label}(\${})`, { label, detail, boost: -2 }),
);

const WORDS: Completion[] = [
  ...[...KEYWORDS, ...VERBS].map((label) => ({ label, boost: -1 })),
  ...AGGREGATES.map((label) => snippetCompletion(`${label}<\${}>`, { label, detail: "aggregate", boost: -1 })),
];

function relationOptions(withArguments: boolean): Completion[] {
  return relations.value.map((relation) => {
    const variables = variablesOf(relation);
    const option = { label: relation.name, detail: `(${variables.join(", ")})`, boost: 2 };
    const fields = variables.map((name) => `\${${name}}`).join(", ");
    return withArguments ? snippetCompletion(`${relation.name}(${fields})`, option) : option;
  });
}

export function complete(context: CompletionContext): CompletionResult | null {
  const line = context.state.doc.lineAt(context.pos);
  const tokens = tokenize(line.text.slice(0, context.pos - line.from));
  const last = tokens.at(-1);
  const touching = last && line.from + last.to === context.pos ? last : undefined;
  if (touching?.kind === "string" || touching?.kind === "comment") return null;
  if (touching?.kind === "command") return { from: line.from + touching.from, options: COMMANDS, validFor: /^\.\w*$/ };

  const word = context.matchBefore(/[A-Za-z_]\w*/);
  if (!word && !context.explicit && touching?.text !== "?") return null;
  const from = word?.from ?? context.pos;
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
  const options = relationOptions(!namesOnly && context.state.sliceDoc(context.pos, context.pos + 1) !== "(");
  const startsAtom = namesOnly || /\?\s*$/.test(context.state.sliceDoc(line.from, from));
  return { from, options: startsAtom ? options : [...options, ...WORDS, ...FUNCTIONS], validFor: /^([a-z]\w*)?$/ };
}
