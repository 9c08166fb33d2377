// What the console needs to know of a program: its statements, and which of them ask, write or destroy.
import { closes, opens, tokenize, VERBS, type Token } from "./tokens.js";

export interface Statement {
  text: string;
  from: number;
  to: number;
  tokens: Token[];
}

export function statementsOf(program: string): Statement[] {
  const statements: Statement[] = [];
  let depth = 0;
  let margin = Infinity;
  for (const token of tokenize(program)) {
    if (token.kind === "comment") continue;
    const current = statements.at(-1);
    const previous = current?.tokens.at(-1);
    let starts = !previous;
    if (!previous || (depth === 0 && program.slice(previous.to, token.from).includes("\n"))) {
      const line = program.slice(program.lastIndexOf("\n", token.from) + 1, token.from);
      const indent = line.length - line.trimStart().length;
      starts ||= indent <= margin && previous?.text !== "," && previous?.text !== "<-";
      margin = Math.min(margin, indent);
    }
    if (starts || !current) statements.push({ text: "", from: token.from, to: token.to, tokens: [token] });
    else {
      current.tokens.push(token);
      current.to = token.to;
    }
    depth = Math.max(0, depth + Number(opens(token)) - Number(closes(token)));
  }
  return statements.map((statement) => ({ ...statement, text: program.slice(statement.from, statement.to) }));
}

export const textOf = (statements: Statement[]): string => statements.map(({ text }) => text).join("\n");

export const isQuery = (statement: Statement): boolean => statement.text.startsWith("?");

/** Whether it is part of a transaction. A guard changes nothing, but needs the right to write. */
export const isWrite = ({ text, tokens: [first] }: Statement): boolean =>
  (first?.kind === "keyword" && VERBS.includes(first.text)) ||
  /^([-+]|\.rule\s+(drop|remove|clear)\s|\.(key|expire|strict)\s+\S)/i.test(text);

/** Whether it removes more than facts that it names: all that match, a graph, a relation, a rule, a user or a right. */
export const isDestructive = (statement: Statement): boolean =>
  (statement.text.startsWith("-") &&
    statement.tokens.some(({ kind }) => kind === "variable") &&
    !statement.tokens.some(({ text }, i) => text === "+" && statement.tokens[i - 1]?.text === ",")) ||
  /^(-\s*\w+$|\.(kg|rel|relation|user|index|idx)\s+drop\s|\.rule\s+(drop|remove|clear)\s|\.clear\s|\.apikey\s+(revoke|expire)\s|\.kg\s+acl\s+revoke\s|\.ontology\s+remove\s)/i.test(
    statement.text,
  );

/** Such a program may hold a password, even with its command misspelt, and so is never stored. */
export const mayHoldSecret = (program: string): boolean =>
  /^\s*\.\w+\s+(create|password)\s+\S+\s+\S/im.test(program.replace(/^\s*\.(kg|index|idx)\s.*/gim, ""));

export const lastQuery = (program: string): Statement | undefined => statementsOf(program).findLast(isQuery);

export interface Atom {
  relation: string;
  negated: boolean;
  arguments: Token[][];
}

/** Splits at the commas that stand outside all brackets. */
function items(tokens: Token[]): Token[][] {
  const found: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    depth += Number(opens(token)) - Number(closes(token));
    if (depth === 0 && token.text === ",") found.push([]);
    else found.at(-1)?.push(token);
  }
  return found;
}

/**
 * The parts of a query that look like atoms, as some calls do too. Its answer starts with a column for each argument
 * of the first.
 */
export function atomsOf(query: string): Atom[] {
  const tokens = tokenize(query).filter((token) => token.kind !== "comment" && token.text !== "?");
  return items(tokens).flatMap((part) => {
    const negated = part[0]?.text === "!";
    const [name, open, ...rest] = part.slice(Number(negated));
    let depth = 1;
    const end = rest.findIndex((token) => (depth += Number(opens(token)) - Number(closes(token))) === 0);
    const isAtom = name && open?.text === "(" && end > 0 && end === rest.length - 1;
    return isAtom ? [{ relation: name.text, negated, arguments: items(rest.slice(0, end)) }] : [];
  });
}

export const hasLimit = (query: string): boolean =>
  atomsOf(query).some(({ relation }, i) => i > 0 && relation === "limit");

/** One query, from text that may lack its question mark. */
export function oneQuery(text: string): string {
  const [first, ...others] = statementsOf(text);
  if (!first || others.length > 0 || !/^[?a-z]/.test(first.text))
    throw new Error('Write one query, such as ?relation(X, "a").');
  return isQuery(first) ? first.text : `?${first.text}`;
}

/** The relations whose facts a write changes. Undefined if it changes a rule, a schema or a setting. */
export function factTargetsOf({ tokens }: Statement): string[] | undefined {
  if (tokens[0]?.text === "require") return [];
  const arrow = tokens.findIndex(({ text }) => text === "<-");
  const targets = items(arrow < 0 ? tokens : tokens.slice(0, arrow));
  const isRule = arrow >= 0 && targets.every(([sign]) => sign?.text === "+");
  const defines = targets.some((target) => target.length <= 2 || target.some(({ text }) => text === ":"));
  if (isRule || defines || tokens[0]?.kind === "command") return undefined;
  return targets.map((target) => target[target.findIndex(opens) - 1]?.text ?? "");
}

export interface SortKey {
  column: number;
  descending: boolean;
}

/** The order that a query's marks ask for. Deltas give no positions, so a live answer is sorted here. */
export function sortKeysOf(query: string, columns: readonly string[]): SortKey[] {
  const tokens = tokenize(query);
  const [atom] = atomsOf(query);
  return tokens.flatMap((token, i) => {
    const direction = tokens[i + 2]?.text;
    if (tokens[i + 1]?.text !== ":" || (direction !== "asc" && direction !== "desc")) return [];
    const inAtom = atom?.arguments.findIndex(([first]) => first?.text === token.text) ?? -1;
    const column = inAtom >= 0 ? inAtom : columns.indexOf(token.text);
    return column < 0 ? [] : [{ column, descending: direction === "desc" }];
  });
}
