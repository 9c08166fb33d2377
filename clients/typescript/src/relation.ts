/** A relation's declaration, which types its rows. */
import { type Columns, type InputOf, type OutputOf, type Row, schemaType, toColumn } from "./columns.js";
import { CompileError } from "./errors.js";
import { identifier, type Iql } from "./iql.js";
import { Pattern, Query, type Schema } from "./query.js";
import { Aggregate, asValue, Term } from "./terms.js";
import type { Input, Value } from "./values.js";

export interface RelationOptions<Column, Expires> {
  /** An insert replaces the row that has the same values in these columns. */
  readonly key?: Column | readonly Column[];
  /** It does so only if its value in this column is greater. */
  readonly version?: Column;
  /** A row is deleted when the server's clock reaches this column. */
  readonly expires?: Expires;
}

type TermFor<T> = T extends "any" | "any?" ? Term<unknown> : Term<Widened<OutputOf<T>> | null>;
type Widened<T> = T extends number | bigint ? number | bigint : T;
export type Match<C> = { readonly [K in keyof C]?: InputOf<C[K]> | TermFor<C[K]> | Aggregate<unknown> };

export class Relation<C extends Columns = Columns, Expires extends string = string> {
  readonly name: string;
  readonly columns: C;
  readonly key: readonly string[];
  readonly expires: Expires | undefined;
  /** @internal */
  readonly schema: Schema;

  /** @internal */
  constructor(name: string, columns: C, { key = [], version, expires }: RelationOptions<string, Expires>) {
    this.name = identifier(name, "a relation");
    this.columns = columns;
    this.key = typeof key === "string" ? [key] : key;
    this.expires = expires;
    const entries = Object.entries(columns);
    if (entries.length === 0) throw new CompileError(`${name} has no columns`);
    if (version !== undefined && this.key.length === 0) throw new CompileError(`${name} has a version, and no key`);
    this.checkColumns([...this.key, version, expires].filter((column) => column !== undefined));
    const names = entries.map(([column]) => identifier(column, "a column"));
    const types = entries.map(([column, type]) => schemaType(type, `${name}.${column}`));
    this.schema = { name, columns: entries, layout: { name, names, types, key: this.key, version, expires } };
  }

  /** The rows that have these values. A variable takes the column's value, and a column left out matches anything. */
  match(values: Match<C> = {}): Pattern<Row<C>> {
    this.checkColumns(Object.keys(values));
    const args = this.schema.columns.map(([column, type]) => {
      if (!Object.hasOwn(values, column)) return undefined;
      const value: unknown = values[column];
      if (value instanceof Term || value instanceof Aggregate) return value as Term | Aggregate;
      // Were `undefined` to match anything, a slip would widen a delete.
      if (value === undefined)
        throw new CompileError(`${this.name}.${column} is undefined: leave it out, or pass null`);
      return asValue(toColumn(type, value, `${this.name}.${column}`));
    });
    return new Pattern({ atom: { schema: this.schema, args }, conditions: [] });
  }

  /** @internal A row's values, in the order of the columns. */
  values(row: object, number: number): Input[] {
    if (typeof row !== "object" || row === null)
      throw new CompileError(`Row ${number} for ${this.name} is not an object`);
    this.checkColumns(Object.keys(row));
    return this.schema.columns.map(([column, type]) => {
      const value =
        column in Object.prototype && !Object.hasOwn(row, column)
          ? undefined
          : (row as Record<string, unknown>)[column];
      return toColumn(type, value, `${this.name}.${column} in row ${number}`);
    });
  }

  /** @internal */
  checkColumns(names: readonly string[]): void {
    const stranger = names.find((name) => !Object.hasOwn(this.columns, name));
    if (stranger !== undefined) throw new CompileError(`${this.name} has no column ${JSON.stringify(stranger)}`);
  }
}

/** Declares a relation, stored or derived. Nothing is sent until it is given to `define`. */
export function relation<const C extends Columns, Expires extends keyof C & string = never>(
  name: string,
  columns: C,
  options: RelationOptions<keyof C & string, Expires> = {},
): Relation<C, Expires> {
  return new Relation(name, columns, options);
}

/** A query, a relation for all its rows, or raw IQL. */
export type Queryable = Query<unknown> | Relation | Iql | string;
/** The rows of a query or a relation are objects. Those of raw IQL are arrays. */
export type RowOf<Q> = Q extends Query<infer R> ? R : Q extends Relation<infer C> ? Row<C> : Value[];

export function asQuery<Q>(source: Q | Relation): Exclude<Q, Relation> | Query<unknown> {
  return source instanceof Relation ? source.match() : (source as Exclude<Q, Relation>);
}
