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
export const AGGREGATES = [
  "count",
  "count_distinct",
  "sum",
  "avg",
  "min",
  "max",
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
    else if (next === "(" || next === "[") token.kind = "relation";
    return token;
  }
  return make("punctuation", from + 1);
}

export function tokenize(text: string): Token[] {
  const tokens: Token[] = [];
  let depth = 0;
  let startsLine = true;
  for (let at = 0; at < text.length;) {
    if (/\s/.test(text.charAt(at))) {
      startsLine ||= text[at] === "\n";
      at++;
      continue;
    }
    const token = tokenAt(text, at, startsLine && depth === 0 ? [LINE_COMMENT, COMMAND, ...PATTERNS] : PATTERNS);
    if (startsLine && depth === 0 && token.kind === "word" && VERBS.includes(token.text)) token.kind = "keyword";
    depth = Math.max(0, depth + Number(opens(token)) - Number(closes(token)));
    tokens.push(token);
    startsLine &&= token.kind === "comment";
    at = token.to;
  }
  return tokens;
}
