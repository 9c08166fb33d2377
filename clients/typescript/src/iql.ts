/** Program text with its values kept apart, and the checks on the few things that must be text: names and counts. */
import { CompileError } from "./errors.js";
import { Uses, type Wider } from "./uses.js";
import { type Arguments, Items, type Param, type Params } from "./values.js";

/** Gathers the parameters of one program as its text is written. */
export class Writer {
  readonly params: Record<string, Param | Items> = {};
  readonly uses = new Uses();
  private count = 0;

  constructor(readonly wider: Wider = new Map()) {}

  value(value: Param | Items): string {
    const name = `p${this.count++}`;
    this.params[name] = value;
    return `$${name}`;
  }
}

/** Raw IQL with parameters. It serves wherever a query, a condition or a statement does. */
export class Iql {
  private readonly values: readonly (Param | Items)[];

  /** @internal */
  constructor(
    private readonly parts: readonly string[],
    values: readonly Param[],
  ) {
    this.values = values.map((value, index) => (/\bin\s*$/.test(parts[index] ?? "") ? new Items(value) : value));
  }

  /** @internal */
  write(writer: Writer): string {
    return this.values.reduce<string>(
      (text, value, index) => text + writer.value(value) + (this.parts[index + 1] ?? ""),
      this.parts[0] ?? "",
    );
  }
}

/** Strings and comments, in which nothing is syntax. */
export const INERT = /"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[^]*?\*\/|^[ \t]*%.*/gm;

/** As a tag, each `${value}` becomes a parameter. As a function, each `$name` is taken from `params`. */
export function iql(parts: TemplateStringsArray, ...values: Param[]): Iql;
export function iql(text: string, params?: Params): Iql;
export function iql(text: string | TemplateStringsArray, ...rest: unknown[]): Iql {
  if (typeof text !== "string") return new Iql(text.raw, rest as Param[]);
  const params = (rest[0] ?? {}) as Params;
  const unused = new Set(Object.keys(params));
  const parts: string[] = [];
  const values: Param[] = [];
  let copied = 0;
  for (const { 0: token, 1: name, index } of text.matchAll(new RegExp(`${INERT.source}|\\$(\\w+)`, "gm"))) {
    if (name === undefined) continue;
    if (!Object.hasOwn(params, name)) throw new CompileError(`The parameter $${name} is used, and not given`);
    unused.delete(name);
    parts.push(text.slice(copied, index));
    values.push(params[name] as Param);
    copied = index + token.length;
  }
  for (const name of unused) throw new CompileError(`The parameter $${name} is given, and not used`);
  return new Iql([...parts, text.slice(copied)], values);
}

/** Tells the lists that follow an `in` from vectors. */
export function withLists(program: string, params: Params = {}): Arguments {
  const given: Record<string, Param | Items> = { ...params };
  if (!Object.values(params).some(Array.isArray)) return given;
  for (const [, name = ""] of codeOf(program).matchAll(/\bin\s*\$(\w+)/g))
    if (Object.hasOwn(params, name)) given[name] = new Items(params[name]);
  return given;
}

export function writeRaw(source: string | Iql, writer: Writer): string {
  return (typeof source === "string" ? iql(source) : source).write(writer);
}

/** False only if the program surely commits nothing. */
export function mayWrite(program: string): boolean {
  const code = program.replace(INERT, " ");
  if (/^\s*\.whatif\s/im.test(code)) return false;
  if (/^\s*\.(?:rights|metrics|catalog|(?:user|apikey|source|issuer|kg|kg acl) list)\s*$/i.test(code)) return false;
  return /^\s*(?:[-+]|insert\s|\.(?!why|debug|status|subscribe|unsubscribe))|\*\//im.test(code);
}

/** The program with no comments, and with its strings emptied. */
export function codeOf(program: string): string {
  return program.replace(INERT, (text) => (text.startsWith('"') ? '""' : "\0"));
}

function bracketsOpened(code: string): number {
  return code.replace(/[^([{]/g, "").length - code.replace(/[^)\]}]/g, "").length;
}

/** At those that stand outside all brackets. */
export function splitAtCommas(code: string, separators = /(,)/): string[] {
  const parts = [""];
  let depth = 0;
  code.split(separators).forEach((piece, index) => {
    depth += bracketsOpened(piece);
    parts.push(index % 2 === 1 && depth <= 0 ? "" : `${parts.pop()}${piece}`);
  });
  return parts.map((part) => part.trim());
}

/** The place of the one that closes the bracket at `start`, or the end. */
export function closingBracket(code: string, start: number): number {
  let depth = 0;
  for (const { 0: bracket, index } of code.slice(start).matchAll(/[()[\]{}]/g))
    if ((depth += bracketsOpened(bracket)) === 0) return start + index;
  return code.length;
}

/** The code of each. An indent, an open bracket, a comma or an arrow joins lines. */
function statementsOf(program: string): string[] {
  const lines = codeOf(program)
    .split(/[\r\n]/)
    .map((line) => ({ indent: line.length - line.trimStart().length, text: line.replaceAll("\0", " ").trim() }))
    .filter(({ text }) => text !== "");
  const margin = lines.reduce((least, { indent }) => Math.min(least, indent), Infinity);
  const statements: string[][] = [];
  let depth = 0;
  for (const { indent, text } of lines) {
    const current = statements.at(-1);
    if (current && (depth > 0 || indent > margin || /(?:,|<-)$/.test(current.at(-1) ?? ""))) current.push(text);
    else statements.push([text]);
    depth = Math.max(0, depth + bracketsOpened(text));
  }
  return statements.map((statement) => statement.join(" "));
}

const UNSIGNED = /^(?!(?:insert|type)\s+\w|require\b(?!\())[a-z]\w*/;

/** A transaction would take a fact or a rule with no sign as session data, store nothing, and succeed. */
export function checkSigned(changes: string): void {
  statementsOf(changes).forEach((statement, index) => {
    const [name] = UNSIGNED.exec(statement) ?? [];
    if (name === undefined) return;
    throw new CompileError(
      `Statement ${index + 1}, for ${name}, has no sign, so it would not be stored: write + or - before it`,
    );
  });
}

/** What a program that succeeds does to its session's facts and rules. */
export function sessionEffect(program: string): "adds" | "clears" | undefined {
  if (!/^\s*(?:[a-z/]|\.session)/im.test(program)) return undefined;
  const statements = statementsOf(program);
  if (statements.some((statement) => /^\.session\s+clear$/i.test(statement))) return "clears";
  return statements.length === 1 && UNSIGNED.test(statements[0] ?? "") ? "adds" : undefined;
}

export function readsSession(program: string): boolean {
  return /^\s*(?:\?|\.whatif\s)/im.test(program.replace(INERT, " "));
}

export function switchesGraph(program: string): boolean {
  return /^\s*\.kg[ \t]+(?:use|create)\s/im.test(program.replace(INERT, " "));
}

export function identifier(name: string, what: string): string {
  if (typeof name === "string" && /^[a-z][A-Za-z0-9_]*$/.test(name)) return name;
  throw new CompileError(
    `${JSON.stringify(name)} cannot name ${what}: use a lower-case letter, and then letters, digits or _`,
  );
}

/** An argument of a dot command. These have no quoting and take no parameters. The error never shows it. */
export function word(text: string, what: string): string {
  if (typeof text === "string" && /^(?!\/[/*])[^\s\p{Cc}\p{Surrogate}]+$/u.test(text)) return text;
  throw new CompileError(`${what} must be one word, with no space or control character, and not start with // or /*`);
}

export function wholeNumber(value: number, what: string): number {
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new CompileError(`${what} must be a whole number that is not negative`);
}
