/** Turns a query into IQL, and the server's rows into the query's own. */
import { CompileError } from "./errors.js";
import { variablesIn } from "./filters.js";
import { codeOf, type Iql, Writer, writeRaw } from "./iql.js";
import {
  type Argument,
  type Atom,
  checkQuery,
  type Condition,
  lacking,
  Query,
  type QueryParts,
  rowShape,
  type Sortable,
  wholeAtom,
  writeAtom,
  writeBody,
} from "./query.js";
import { rawShape, type Shape } from "./result.js";
import { Aggregate, Term, Variable } from "./terms.js";
import type { Value } from "./values.js";

export interface Compiled<Row> {
  readonly write: (writer: Writer) => string;
  /** Takes the server's columns for the query. */
  shape(columns: readonly string[]): Shape<Row>;
  /** Whether it sorts by what it does not show. Several of the server's rows may then stand behind one. */
  readonly hidesColumns: boolean;
  /** Equal for two queries of one text only if they make the same rows of its answer. */
  readonly form?: unknown;
}

export function compileQuery(query: Query<unknown> | Iql | string): Compiled<unknown> {
  if (query instanceof Query) {
    checkQuery(query.parts);
    return compileParts(query.parts);
  }
  const write = (writer: Writer): string => writeRaw(query, writer).trim();
  if (!write(new Writer()).startsWith("?")) throw new CompileError("A query starts with ?");
  return { write, shape: rawShape, hidesColumns: false };
}

/** For a page that sorts by what it does not show: a query whose total counts each of its rows once. */
export function counting(query: unknown): Query<unknown> | undefined {
  const hides = query instanceof Query && query.parts.limit !== undefined && compileQuery(query).hidesColumns;
  return hides ? query.orderBy().limit(0) : undefined;
}

/** For a read or a subscription, which cannot ask again. */
export function compileExact(query: Query<unknown> | Iql | string): Compiled<unknown> {
  const compiled = compileQuery(query);
  const { count = 0, skip = 0 } = (query instanceof Query && query.parts.limit) || {};
  if (count + skip <= 1 || !compiled.hidesColumns) return compiled;
  throw new CompileError(
    "This limit would count a row once for each value that it is sorted by, so a page could be short. " +
      "Select what you sort by",
  );
}

/**
 * The atom with a term for each column that gives the stored value, and the tests that this needs. A number matches
 * an equal decimal of any scale, so it cannot stand for that.
 */
export function wholeRow(atom: Atom): { first: Atom; tests: Condition[] } {
  const tests: Condition[] = [];
  const args = wholeAtom(atom, "_c").args.map((arg, position) => {
    const isDecimal = atom.schema.columns[position]?.[1].startsWith("decimal");
    if (!isDecimal || arg instanceof Variable || !(arg instanceof Term)) return arg;
    const stored = new Variable<unknown>(`_c${position}`, "any");
    tests.push(stored.eq(arg));
    return stored;
  });
  return { first: { ...atom, args }, tests };
}

export function compileParts(parts: QueryParts): Compiled<unknown> {
  const { atom, conditions, selection, order = [], limit } = parts;
  const { first, tests } = selection ? { first: atom, tests: [] } : wholeRow(atom);
  const head: Argument[] = selection ? Object.values(selection) : [...first.args];
  const shown = head.length;
  if (selection) checkSelection(parts, head);
  const marks = new Map<number, string>();
  for (const { variable, descending } of order) {
    const position = sortedColumn(head, variable);
    if (!marks.has(position)) marks.set(position, descending ? ":desc" : ":asc");
  }
  // The mark that is written first counts most.
  const sorted = [...marks.keys()];
  const isInOrder = sorted.every((position, at) => position > (sorted[at - 1] ?? -1));
  const layout = [...new Set([...(isInOrder ? [] : sorted), ...head.keys()])];
  const hidesColumns = shown < head.length;
  const isPlain = !selection && isInOrder && !hidesColumns && addsNoColumn(parts);
  const limits = limit === undefined ? [] : [`limit(${limit.count}, ${limit.skip})`];

  const write = (writer: Writer): string => {
    if (isPlain && lacking(atom, writer) === 0)
      return `?${[writeAtom(atom, writer, marks), ...writeBody(conditions, writer), ...limits].join(", ")}`;
    const columns = layout.map((position) => `${head[position]?.write(writer)}${marks.get(position) ?? ""}`);
    const body = [writeAtom(first, writer), ...writeBody([...tests, ...conditions], writer), ...limits];
    return `?(${columns.join(", ")}) <- ${body.join(", ")}`;
  };
  const fields: Parameters<typeof rowShape>[0] = selection
    ? Object.entries(selection).map(([field, { type }]) => [field, type])
    : atom.schema.columns;
  const shape = rowShape(fields);
  const positions = Array.from({ length: shown }, (_, position) => layout.indexOf(position));
  const project = (row: Value[]): Value[] => positions.map((position) => row[position] ?? null);
  const decode = isInOrder ? shape.decode : (row: Value[]) => shape.decode(project(row));
  return {
    write,
    shape: () => (hidesColumns ? { ...shape, project } : { ...shape, decode }),
    hidesColumns,
    form: [fields, positions],
  };
}

function variablesOf(conditions: readonly Condition[]): string[] {
  return writeBody(conditions, new Writer()).flatMap((text) => variablesIn(codeOf(text)));
}

function checkSelection({ atom, conditions }: QueryParts, terms: readonly Argument[]): void {
  const bound = new Set([...variablesIn(writeAtom(atom, new Writer())), ...variablesOf(conditions)]);
  for (const term of terms) {
    if (term instanceof Aggregate && term.width > 1) throw new CompileError("A ranking stands only in a rule's head");
    if (term instanceof Variable && !bound.has(term.name))
      throw new CompileError(`${term.name} is selected, and nothing in the query binds it`);
  }
}

/** Whether the answer of the bare body has just the columns of its first atom. */
function addsNoColumn({ atom, conditions }: QueryParts): boolean {
  return variablesOf(conditions).every((name) => atom.args.some((arg) => isVariable(arg, name)));
}

/** Its place in the head, which gains a column if need be. */
function sortedColumn(head: Argument[], key: Sortable): number {
  const position = head.findIndex((term) => (key instanceof Variable ? isVariable(term, key.name) : term === key));
  if (position >= 0) return position;
  if (key instanceof Aggregate) throw new CompileError("To sort by an aggregate, select that same one");
  return head.push(key) - 1;
}

function isVariable(arg: Argument, name: string): boolean {
  return arg instanceof Variable && arg.name === name;
}
