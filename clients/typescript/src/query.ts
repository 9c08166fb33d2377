/** Patterns, and the queries and rules that are made of them. Each maps to IQL part for part. */
import { type ColumnType, fromColumn } from "./columns.js";
import { CompileError } from "./errors.js";
import { checkFilter } from "./filters.js";
import { Iql, wholeNumber, Writer } from "./iql.js";
import type { Shape } from "./result.js";
import { Aggregate, type Order, Term, Test, Variable } from "./terms.js";
import type { Layout } from "./uses.js";
import type { Value } from "./values.js";

/** What a pattern needs to know of its relation. */
export interface Schema {
  readonly name: string;
  readonly columns: readonly (readonly [name: string, type: ColumnType])[];
  readonly layout: Layout;
}

/** `undefined` matches anything. */
export type Argument = Term<unknown> | Aggregate | undefined;

export interface Atom {
  readonly schema: Schema;
  readonly args: readonly Argument[];
}

export type Condition = Pattern<unknown> | Test | Iql;

export type Selectable = Term<unknown> | Aggregate;
export type Sortable = Variable<unknown> | Aggregate;

export interface QueryParts {
  readonly atom: Atom;
  readonly conditions: readonly Condition[];
  readonly order?: readonly Order<Sortable>[];
  readonly limit?: { readonly count: number; readonly skip: number };
  readonly selection?: Readonly<Record<string, Selectable>>;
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

  /** The first counts most, and a bare key ascends. An aggregate must be one that is selected. */
  orderBy(...keys: (Order<Sortable> | Sortable)[]): Query<Row> {
    return new Query({ ...this.parts, order: keys.map((key) => ("descending" in key ? key : key.asc())) });
  }

  limit(count: number, skip = 0): Query<Row> {
    return new Query({
      ...this.parts,
      limit: { count: wholeNumber(count, "limit"), skip: wholeNumber(skip, "skip") },
    });
  }

  /** Makes each row of these terms, in place of the first pattern's columns. Aggregates group by all the rest. */
  select<S extends Record<string, Selectable>>(
    selection: S,
  ): Query<{ [K in keyof S]: S[K] extends Term<infer T> | Aggregate<infer T> ? T : never }> {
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

/** `head` holds wherever all of `body` does. Several with one head give the union of their rows. */
export function rule(head: Pattern<unknown>, ...body: [Condition, ...Condition[]]): Rule {
  return new Rule(head.parts.atom, body);
}

/** How many more columns the graph's relation has. */
export function lacking({ schema, args }: Atom, writer: Writer): number {
  return (writer.wider.get(schema)?.names.length ?? args.length) - args.length;
}

export function writeAtom(atom: Atom, writer: Writer, marks = new Map<number, string>()): string {
  const { schema, args } = atom;
  writer.uses.atoms.set(schema, atom);
  const terms = args.map((arg, index) => (arg?.write(writer) ?? "_") + (marks.get(index) ?? ""));
  return `${schema.name}(${terms.join(", ")}${", _".repeat(lacking(atom, writer))})`;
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
  terms.push(...args.slice(schema.columns.length).map((arg) => arg?.write(writer) ?? "null"));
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

export function checkQuery({ atom, conditions, order = [], selection = {} }: QueryParts): void {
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

export function rowShape<Row>(columns: Schema["columns"]): Shape<Row> {
  const decode = (values: Value[]): Row =>
    Object.fromEntries(columns.map(([name, type], index) => [name, fromColumn(type, values[index] ?? null)])) as Row;
  return { columns: columns.map(([name]) => name), decode };
}
