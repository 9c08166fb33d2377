// What the console needs to know of a program: its statements, and which of them ask, write or destroy.
import { closes, opens, tokenize, VERBS, type Token } from "./tokens.js";

export interface Statement {
  text: string;
  from: number;
  to: number;
  tokens: Token[];
  /** The least indentation of its lines. */
  indent: number;
}

export function statementsOf(program: string): Statement[] {
  const statements: Statement[] = [];
  let depth = 0;
  let margin = Infinity;
  /** Of the line whose first token is still to come. A block comment joins the lines that it spans. */
  let indent: number | undefined;
  let end = 0;
  for (const token of tokenize(program)) {
    const gap = program.slice(end, token.from);
    if (end === 0 || gap.includes("\n")) indent = gap.length - gap.lastIndexOf("\n") - 1;
    end = token.to;
    if (token.kind === "comment") continue;
    const current = statements.at(-1);
    const goesOn = depth > 0 || [",", "<-"].includes(current?.tokens.at(-1)?.text ?? "");
    const lineIndent = indent ?? Infinity;
    indent = undefined;
    if (current && (goesOn || lineIndent > margin)) {
      current.tokens.push(token);
      current.to = token.to;
      current.indent = Math.min(current.indent, lineIndent);
    } else statements.push({ text: "", from: token.from, to: token.to, tokens: [token], indent: lineIndent });
    margin = Math.min(margin, lineIndent);
    depth = Math.max(0, depth + Number(opens(token)) - Number(closes(token)));
  }
  return statements.map((statement) => ({ ...statement, text: program.slice(statement.from, statement.to) }));
}

export const textOf = (statements: Statement[]): string => statements.map(({ text }) => text).join("\n");

/** With one space for each break and comment. */
const oneLine = (tokens: Token[]): string =>
  tokens.map(({ text, from }, i) => (i > 0 && tokens[i - 1]?.to !== from ? ` ${text}` : text)).join("");

const isCommand = ({ tokens }: Statement): boolean => tokens[0]?.kind === "command";

export const isQuery = (statement: Statement): boolean => statement.text.startsWith("?");

/** Whether it is part of a transaction. A guard changes nothing, but needs the right to write. */
export function isWrite(statement: Statement): boolean {
  if (isCommand(statement))
    return /^\.(rule (drop|remove|clear)|rel(ation)? alter|key|expire|strict) \S/i.test(oneLine(statement.tokens));
  const [first] = statement.tokens;
  return /^[-+]/.test(statement.text) || (first?.kind === "keyword" && VERBS.includes(first.text));
}

/** Refuses a fact or a rule with no sign, which a commit would drop. */
export function checkStored(changes: string): void {
  const unsigned = statementsOf(changes).find((each) => /^(?!type\s)[a-z]/.test(each.text) && !isWrite(each));
  if (unsigned) throw new Error(`This has no sign, so it would not be stored. Write + before it: ${unsigned.text}`);
}

const DESTRUCTIVE_COMMANDS = [
  /^\.(kg|rel|relation|user|index|idx|source) drop /i,
  /^\.rel(ation)? alter \S+ drop /i,
  /^\.rule (drop|remove|clear) /i,
  /^\.(clear|apikey (revoke|expire)|issuer drop|kg acl revoke|ontology remove) /i,
  // The rows whose time has passed go at once, and with the wrong column that is all of them.
  /^\.expire \S+ (?!off$)/i,
];

/** Whether it removes more than facts that it names: all that match, a graph, a relation, a rule, a user or a right. */
export function isDestructive(statement: Statement): boolean {
  const { tokens } = statement;
  if (isCommand(statement)) return DESTRUCTIVE_COMMANDS.some((command) => command.test(oneLine(tokens)));
  const arrow = tokens.findIndex(({ text }) => text === "<-");
  // An atom that names its columns may leave some out.
  if (arrow < 0) return tokens[0]?.text === "-" && (tokens.length === 2 || tokens[2]?.text === "{");
  const targets = items(tokens.slice(0, arrow));
  const refilled = targets.filter(([sign]) => sign?.text === "+").map(([, name]) => name?.text);
  return targets.some(
    ([sign, name, ...terms]) =>
      sign?.text === "-" &&
      !refilled.includes(name?.text) &&
      terms.some(({ kind }) => kind === "variable" || kind === "column"),
  );
}

/** Such a program may hold a password, even with its command misspelt, and so is never stored. */
export const mayHoldSecret = (program: string): boolean =>
  /^\s*\.\w+\s+(create|password)\s+\S+\s+\S/im.test(program.replace(/^\s*\.(kg|index|idx)\s.*/gim, "")) ||
  /\.source\s+alter\s+\S+\s+url\s|postgres(ql)?:\/\//i.test(program) ||
  /\.users?\s+(?!role\s)\S+\s+\S+\s+\S/i.test(program);

/** The query that a program is answered with. A command after it may answer in its place, so then there is none. */
export function lastQuery(program: string): Statement | undefined {
  const last = statementsOf(program).findLast((each) => isQuery(each) || (isCommand(each) && !isWrite(each)));
  return last && isQuery(last) ? last : undefined;
}

/**
 * The program that only tries the writes. Its last line has their margin, and nothing that could close a comment that
 * they leave open, since they would then be committed.
 */
export function trialOf(writes: string, query: string): string {
  const margin = statementsOf(writes).reduce((least, { indent }) => Math.min(least, indent), writes.length);
  const line = oneLine(tokenize(oneQuery(query)).filter(({ kind }) => kind !== "comment"));
  return `${writes}\n${" ".repeat(margin)}.whatif ${line.replaceAll("*/", "*\\u002f")}`;
}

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

/** The tokens of a query's body, and whether a head stands before them. */
function bodyOf(query: string): { tokens: Token[]; hasHead: boolean } {
  const tokens = tokenize(query).filter((token) => token.kind !== "comment" && token.text !== "?");
  const arrow = tokens.findIndex(({ text }) => text === "<-");
  return { tokens: tokens.slice(arrow + 1), hasHead: arrow >= 0 };
}

/** Whether its answer starts with a whole row of its first atom. */
export function startsWithRow(query: string): boolean {
  const { tokens, hasHead } = bodyOf(query);
  return !hasHead && tokens[1]?.text === "(";
}

/** Whether it lists atoms by position and tests, and has no head, choice or optional atom. */
export const isSimple = (query: string): boolean =>
  startsWithRow(query) &&
  !tokenize(query).some(({ kind, text }) => text === "{" || (kind === "keyword" && ["or", "optional"].includes(text)));

/** Its head if it has one, and the parts of its body other than a limit. Each is on one line, with no sort marks. */
export function partsOf(query: string): { head?: string; body: string[] } {
  const { tokens, hasHead } = bodyOf(query);
  const isMark = (at: number): boolean => tokens[at]?.text === ":" && /^(asc|desc)$/i.test(tokens[at + 1]?.text ?? "");
  const unmarked = tokens.filter((_, at) => !isMark(at) && !isMark(at - 1));
  const body = items(unmarked).filter(([first], i) => i === 0 || first?.text !== "limit");
  const all = tokenize(query).filter(({ kind, text }) => kind !== "comment" && text !== "?");
  return { head: hasHead ? oneLine(all.slice(0, -tokens.length - 1)) : undefined, body: body.map(oneLine) };
}

/** The parts of a query's body that look like atoms, as some calls do too. */
export function atomsOf(query: string): Atom[] {
  const { tokens } = bodyOf(query);
  return items(tokens).flatMap((part) => {
    const negated = part[0]?.text === "!";
    const [name, open, ...rest] = part.slice(Number(negated));
    let depth = 1;
    const end = rest.findIndex((token) => (depth += Number(opens(token)) - Number(closes(token))) === 0);
    const isAtom = name && (open?.text === "(" || open?.text === "{") && end > 0 && end === rest.length - 1;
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
  const defines = targets.some(
    (target) => target.length <= 2 || target.some(({ text }, i) => text === ":" && target[i - 1]?.kind !== "column"),
  );
  if (isRule || defines || tokens[0]?.kind === "command") return undefined;
  return targets.map((target) => target[target.findIndex(opens) - 1]?.text ?? "");
}
