// A forgiving reading of IQL, for colours and hints. Only the server judges a program.

export type TokenKind =
  | "comment"
  | "string"
  | "number"
  | "command"
  | "parameter"
  | "variable"
  | "keyword"
  | "relation"
  | "column"
  | "word"
  | "operator"
  | "punctuation";

export interface Token {
  kind: TokenKind;
  text: string;
  from: number;
  to: number;
}

export const KEYWORDS = ["true", "false", "null", "limit", "asc", "desc"];
/** Each starts a statement, and elsewhere is a name like any other. */
export const VERBS = ["insert", "require"];
/** No word is reserved, so each of these is a keyword only in its place. */
export const CONNECTIVES = ["or", "in", "not in", "optional"];
export const AGGREGATES = [
  "count",
  "count_distinct",
  "sum",
  "avg",
  "min",
  "max",
  "median",
  "percentile",
  "collect",
  "top_k",
  "top_k_threshold",
  "within_radius",
];

const PATTERNS: [TokenKind, RegExp][] = [
  ["comment", /\/\/.*/y],
  ["string", /"(?:[^"\\\n]|\\.)*"?/y],
  ["number", /\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/y],
  ["parameter", /\$\w+/y],
  ["variable", /[A-Z_]\w*/y],
  ["word", /[a-z]\w*/y],
  ["operator", /<-|[<>!]=|[-+*/%=<>!?]/y],
  ["punctuation", /\S/uy],
];
const LOOKAHEAD = 200;
const LINE_COMMENT: [TokenKind, RegExp] = ["comment", /%.*/y];
const COMMAND: [TokenKind, RegExp] = ["command", /\.\w*/y];

export const opens = (token: Token): boolean => token.kind === "punctuation" && "([{".includes(token.text);
export const closes = (token: Token): boolean => token.kind === "punctuation" && ")]}".includes(token.text);

function endOfBlockComment(text: string, from: number): number {
  const marks = /\/\*|\*\//g;
  marks.lastIndex = from;
  for (let depth = 0, mark; (mark = marks.exec(text));) {
    depth += mark[0] === "/*" ? 1 : -1;
    if (depth === 0) return marks.lastIndex;
  }
  return text.length;
}

function tokenAt(text: string, from: number, patterns: [TokenKind, RegExp][]): Token {
  const make = (kind: TokenKind, to: number): Token => ({ kind, from, to, text: text.slice(from, to) });
  if (text.startsWith("/*", from)) return make("comment", endOfBlockComment(text, from));
  for (const [kind, pattern] of patterns) {
    pattern.lastIndex = from;
    if (!pattern.test(text)) continue;
    const token = make(kind, pattern.lastIndex);
    if (kind !== "word") return token;
    const next = text[token.to] ?? " ";
    if (KEYWORDS.includes(token.text) || (next === "<" && AGGREGATES.includes(token.text))) token.kind = "keyword";
    else if ("([{".includes(next)) token.kind = "relation";
    return token;
  }
  return make("punctuation", from + 1);
}

const OPERANDS: TokenKind[] = ["string", "number", "parameter", "variable"];
const endsOperand = (token: Token): boolean =>
  OPERANDS.includes(token.kind) || closes(token) || ["true", "false", "null"].includes(token.text);

/** The kind that a token has from its neighbours in its statement. `bracket` is the innermost that is open. */
function kindInPlace(token: Token, before: Token | undefined, after: string, bracket: Token | undefined): TokenKind {
  if (before === undefined || !/^[A-Za-z_]/.test(token.text)) return token.kind;
  if (bracket?.text === "{" && [bracket.text, ","].includes(before.text) && after.startsWith(":")) return "column";
  const isKeyword = {
    or: bracket !== undefined && endsOperand(before),
    in: endsOperand(before) || before.text === "not",
    not: endsOperand(before) && /^in\b/.test(after),
    optional: /^[a-z]\w*\s*[({]/.test(after),
    if: after.startsWith("(") && !["?", "!"].includes(before.text),
  }[token.text];
  return isKeyword === true ? "keyword" : token.kind;
}

export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  const brackets: Token[] = [];
  let before: Token | undefined;
  let startsLine = true;
  for (let at = 0; at < text.length;) {
    if (/\s/.test(text.charAt(at))) {
      startsLine ||= text[at] === "\n";
      at++;
      continue;
    }
    const startsStatement = startsLine && brackets.length === 0;
    const token = tokenAt(text, at, startsStatement ? [LINE_COMMENT, COMMAND, ...PATTERNS] : PATTERNS);
    if (startsStatement && token.kind === "word" && VERBS.includes(token.text)) token.kind = "keyword";
    if (startsStatement && ![",", "<-"].includes(before?.text ?? "")) before = undefined;
    token.kind = kindInPlace(token, before, text.slice(token.to, token.to + LOOKAHEAD).trimStart(), brackets.at(-1));
    if (opens(token)) brackets.push(token);
    if (closes(token)) brackets.pop();
    if (token.kind !== "comment") before = token;
    tokens.push(token);
    startsLine &&= token.kind === "comment";
    at = token.to;
  }
  return tokens;
}
