/** Patterns, and the queries and rules that are made of them. Each maps to IQL part for part. */
import { type ColumnType, fromColumn } from "./columns.js";
import { CompileError } from "./errors.js";
import { checkFilter, variablesIn } from "./filters.js";
import { codeOf, Iql, wholeNumber, Writer, writeRaw } from "./iql.js";
import { rawShape, type Shape } from "./result.js";
import { Aggregate, marked, type Order, Term, Test, Variable } from "./terms.js";
import type { Layout } from "./uses.js";
import type { Value } from "./values.js";

/** What a pattern needs to know of its relation. */
export interface Schema {
  readonly name: string;
  readonly columns: readonly (readonly [name: string, type: ColumnType])[];
  readonly declaration: string;
  readonly layout: Layout;
}

/** `undefined` matches anything. */
export type Argument = Term<unknown> | Aggregate | undefined;

export interface Atom {
  readonly schema: Schema;
  readonly args: readonly Argument[];
}

export type Condition = Pattern<unknown> | Test | Iql;

export interface QueryParts {
  readonly atom: Atom;
  readonly conditions: readonly Condition[];
  readonly order?: readonly Order[];
  readonly limit?: { readonly count: number; readonly skip: number };
  readonly selection?: Readonly<Record<string, Variable<unknown>>>;
}

/** A value, which never changes: each method returns a new query. */
export class Query<out Row> {
  declare protected readonly yields: Row;

  /** @internal */
  readonly parts: QueryParts;

  /** @internal */
  constructor(parts: QueryParts) {
    this.parts = parts;
  }

  where(...conditions: Condition[]): Query<Row> {
    return new Query({ ...this.parts, conditions: [...this.parts.conditions, ...conditions] });
  }

  /** Each variable must be an argument of a pattern. A bare one ascends. */
  orderBy(...keys: (Order | Variable<unknown>)[]): Query<Row> {
    return new Query({ ...this.parts, order: keys.map((key) => (key instanceof Variable ? key.asc() : key)) });
  }

  limit(count: number, skip = 0): Query<Row> {
    return new Query({
      ...this.parts,
      limit: { count: wholeNumber(count, "limit"), skip: wholeNumber(skip, "skip") },
    });
  }

  /** Makes each row of these variables, where it would be a row of the first pattern's relation. */
  select<S extends Record<string, Variable<unknown>>>(
    selection: S,
  ): Query<{ [K in keyof S]: S[K] extends Variable<infer T> ? T : never }> {
    return new Query({ ...this.parts, selection });
  }
}

/** The rows of a relation that have given values. It is a query, a condition, a rule's head and a write's target. */
export class Pattern<out Row> extends Query<Row> {
  declare private readonly kind: "pattern";
}

/** Holds when no row matches. */
export function not(pattern: Pattern<unknown>): Test {
  const { atom } = pattern.parts;
  return new Test((writer) => `!${writeAtom(atom, writer)}`);
}

/** One clause. */
export class Rule {
  declare private readonly kind: "rule";

  /** @internal */
  readonly head: Atom;
  /** @internal */
  readonly body: readonly Condition[];

  /** @internal */
  constructor(head: Atom, body: readonly Condition[]) {
    this.head = head;
    this.body = body;
  }
}

/** `head` holds wherever all of `body` does. For "or", write two. */
export function rule(head: Pattern<unknown>, ...body: [Condition, ...Condition[]]): Rule {
  return new Rule(head.parts.atom, body);
}

export function writeAtom({ schema, args }: Atom, writer: Writer, marks = new Map<number, string>()): string {
  writer.uses.atoms.set(schema, { schema, args });
  const terms = args.map((arg, index) => marks.get(index) ?? arg?.write(writer) ?? "_");
  return `${schema.name}(${terms.join(", ")})`;
}

/** Gives each column that was left out a variable, so that the atom names a whole row. */
export function wholeAtom({ schema, args }: Atom, prefix: string): Atom {
  return { schema, args: args.map((arg, column) => arg ?? new Variable(`${prefix}${column}`, "any")) };
}

/** A head, or a row to insert. Only an optional column may be left out. */
export function writeTarget({ schema, args }: Atom, writer: Writer): string {
  writer.uses.rows(schema, false);
  const terms: string[] = [];
  let filled = 0;
  schema.columns.forEach(([name, type], index) => {
    const arg = args[index];
    if (index < filled && arg === undefined) return;
    if (index < filled) throw new CompileError(`${schema.name}.${name} is filled by the ranking before it`);
    if (arg === undefined && !type.endsWith("?")) throw new CompileError(`${schema.name}.${name} is missing`);
    terms.push(arg?.write(writer) ?? "null");
    filled += arg instanceof Aggregate ? arg.width : 1;
  });
  return `${schema.name}(${terms.join(", ")})`;
}

export function writeCondition(condition: Condition, writer: Writer): string {
  if (condition instanceof Pattern) return writeAtom(condition.parts.atom, writer);
  if (condition instanceof Test || condition instanceof Iql) return condition.write(writer);
  throw new CompileError("A condition is a pattern, not(pattern), a comparison such as x.gt(1), or iql`...`");
}

export function writeBody(conditions: readonly Condition[], writer: Writer): string[] {
  return conditions.map((condition) => writeCondition(condition, writer));
}

/** `rows` are the patterns that are matched, and `shown` the other terms of the answer or the write. */
export function checkWhere(rows: readonly Atom[], conditions: readonly Condition[], shown: readonly Argument[]): void {
  const writer = new Writer();
  const write = (terms: readonly Argument[]): string[] => terms.map((term) => term?.write(writer) ?? "_");
  checkFilter(write(rows.flatMap(({ args }) => args)), write(shown), writeBody(conditions, writer));
}

function checkQuery({ atom, conditions, order = [], selection = {} }: QueryParts): void {
  checkWhere([atom], conditions, [...order.map(({ variable }) => variable), ...Object.values(selection)]);
}

/** The pattern and conditions of a query that stands for the rows to delete or to search. */
export function plainParts(query: Query<unknown>, use: string): QueryParts {
  const { parts } = query;
  if (parts.order ?? parts.limit ?? parts.selection) {
    throw new CompileError(`A query to ${use} may have conditions, but no orderBy, limit or select`);
  }
  checkQuery(parts);
  return parts;
}

export interface Compiled<Row> {
  readonly text: string;
  /** Takes the server's columns for the query. */
  shape(columns: readonly string[]): Shape<Row>;
}

export function compileQuery(query: Query<unknown> | Iql | string, writer: Writer): Compiled<unknown> {
  if (!(query instanceof Query)) {
    const text = writeRaw(query, writer).trim();
    if (!text.startsWith("?")) throw new CompileError("A query starts with ?");
    return { text, shape: rawShape };
  }
  const { parts } = query;
  checkQuery(parts);
  const text = `?${writeSorted(parts, writer).join(", ")}${writeLimit(parts)}`;
  return { text, shape: (columns) => queryShape(parts, columns) };
}

/** For a read or a subscription, which can neither bring a rule nor ask again. */
export function compileExact(query: Query<unknown> | Iql | string, writer: Writer): Compiled<unknown> {
  const compiled = compileQuery(query, writer);
  if (!(query instanceof Query)) return compiled;
  const { count = 0, skip = 0 } = query.parts.limit ?? {};
  if (count + skip <= 1 || !mayRepeatRows(query.parts)) return compiled;
  throw new CompileError(
    "Beside a join or a select, this limit would count each way in which a row matches, so a page could be short. " +
      "Define a rule with just the columns that you want, and ask for its head",
  );
}

function writeLimit({ limit }: QueryParts): string {
  return limit === undefined ? "" : `, limit(${limit.count}, ${limit.skip})`;
}

/**
 * The query as a rule of one program and a question about its head, so that the server's rows are the caller's, one
 * for one. It is undefined if the query sorts by a variable that its rows do not show.
 */
export function compileDistinct(
  parts: QueryParts,
  writer: Writer,
): (Compiled<unknown> & { readonly rule: string }) | undefined {
  checkQuery(parts);
  const { atom, conditions, selection, order = [] } = parts;
  const whole = wholeAtom(atom, "_w");
  const shown = selection === undefined ? whole.args : Object.values(selection);
  const sorted = order.map(({ variable }) => shown.findIndex((term) => isVariable(term, variable.name)));
  if (sorted.includes(-1)) return undefined;
  // The sorted columns stand first, since the first mark counts most.
  const layout = [...new Set([...sorted, ...shown.keys()])];
  const head = layout.map((position) => shown[position]?.write(writer));
  const body = [writeAtom(whole, writer), ...writeBody(conditions, writer)];
  const asked = layout.map((position) => {
    const key = order[sorted.indexOf(position)];
    return key ? marked({ ...key, variable: new Variable(`_${position}`, "any") }) : `_${position}`;
  });
  const shape = rowShape(
    selection ? Object.entries(selection).map(([field, { type }]) => [field, type]) : atom.schema.columns,
  );
  const decode = (row: Value[]): unknown => shape.decode(shown.map((_, at) => row[layout.indexOf(at)] ?? null));
  return {
    rule: `entail_answer(${head.join(", ")}) <- ${body.join(", ")}`,
    text: `?entail_answer(${asked.join(", ")})${writeLimit(parts)}`,
    shape: () => ({ ...shape, decode }),
  };
}

/** Whether several of the server's rows may stand behind one of the query's. */
export function mayRepeatRows({ atom, conditions, selection }: QueryParts): boolean {
  const own = new Set(variablesIn(writeAtom(atom, new Writer())));
  const others = writeBody(conditions, new Writer()).flatMap((text) => variablesIn(codeOf(text)));
  if (selection === undefined) return others.some((name) => !own.has(name));
  const shown = new Set(Object.values(selection).map(({ name }) => name));
  return atom.args.includes(undefined) || [...own, ...others].some((name) => !shown.has(name));
}

/** The mark that is written first counts most, so a variable that comes too early is marked in a copy of its atom. */
function writeSorted({ atom, conditions, order = [] }: QueryParts, writer: Writer): string[] {
  const body = [new Pattern({ atom, conditions: [] }), ...conditions].map((condition) => ({
    condition,
    args: condition instanceof Pattern ? condition.parts.atom.args : [],
    marks: new Map<number, string>(),
  }));
  let last = { part: 0, column: -1 };
  for (const key of order) {
    const places = body.flatMap(({ args }, part) =>
      args.flatMap((arg, column) => (isVariable(arg, key.variable.name) ? [{ part, column }] : [])),
    );
    let place = places.find(({ part, column }) => part > last.part || (part === last.part && column > last.column));
    if (place === undefined) {
      const original = places[0] && body[places[0].part];
      if (places[0] === undefined || original === undefined) {
        throw new CompileError(`Cannot sort by ${key.variable.name}, which is in no pattern: compute it in a rule`);
      }
      place = { part: body.push({ ...original, marks: new Map() }) - 1, column: places[0].column };
    }
    body[place.part]?.marks.set(place.column, marked(key));
    last = place;
  }
  return body.map(({ condition, marks }) =>
    condition instanceof Pattern ? writeAtom(condition.parts.atom, writer, marks) : writeCondition(condition, writer),
  );
}

function isVariable(arg: Argument, name: string): boolean {
  return arg instanceof Variable && arg.name === name;
}

/** An answer has the first atom's arguments, and then each further variable under its own name. */
function queryShape({ atom, selection }: QueryParts, columns: readonly string[]): Shape<unknown> {
  if (selection === undefined) {
    const { length } = atom.args;
    return {
      ...rowShape(atom.schema.columns),
      project: columns.length > length ? (row) => row.slice(0, length) : undefined,
    };
  }
  const positions = Object.values(selection).map(({ name }) => {
    const own = atom.args.findIndex((arg) => isVariable(arg, name));
    const position = own >= 0 ? own : columns.indexOf(name, atom.args.length);
    if (position < 0 && columns.length > 0)
      throw new CompileError(`${name} is selected, and nothing in the query binds it`);
    return position;
  });
  const shape = rowShape(Object.entries(selection).map(([field, { type }]) => [field, type]));
  return { ...shape, project: (row) => positions.map((position) => row[position] ?? null) };
}

export function rowShape<Row>(columns: Schema["columns"]): Shape<Row> {
  const decode = (values: Value[]): Row =>
    Object.fromEntries(columns.map(([name, type], index) => [name, fromColumn(type, values[index] ?? null)])) as Row;
  return { columns: columns.map(([name]) => name), decode };
}
