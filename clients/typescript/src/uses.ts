/** What a request assumes of the graph's relations. */
import { Decimal, withoutScale } from "./decimal.js";
import type { Atom, Schema } from "./query.js";
import { encodeValue, type Input } from "./values.js";

/** A relation's columns, and what they are for. */
export interface Layout {
  readonly name: string;
  readonly names: readonly string[];
  /** As a schema spells them. */
  readonly types: readonly string[];
  readonly key: readonly string[];
  readonly version?: string;
  readonly expires?: string;
}

/** For each declaration whose relation has gained columns, what the graph has. */
export type Wider = ReadonlyMap<Schema, Layout>;

export function declaration(layout: Layout): string[] {
  const { name, names, types, key, expires } = layout;
  return [
    `+${name}(${names.map((column, at) => `${column}: ${types[at]}`).join(", ")})`,
    ...(key.length > 0 ? [`.key ${keyClause(layout)}`] : []),
    ...(expires === undefined ? [] : [`.expire ${name} ${expires}`]),
  ];
}

export function keyClause({ name, key, version }: Layout): string {
  return `${name}(${key.join(", ")})${version ? ` version ${version}` : ""}`;
}

export class Uses {
  /** Each relation that is used, with one of its patterns. */
  readonly atoms = new Map<Schema, Atom>();
  readonly inserted = new Set<Schema>();
  readonly defined: Schema[] = [];
  readonly heads = new Set<string>();
  /** For each relation that gets decimals, their positions. */
  readonly decimals = new Map<string, Set<number>>();
  /** If the request cannot be fitted to columns that a declaration lacks, what it is. */
  needsAllColumns: string | undefined;
  /** For each relation that is replaced, the numbers of two of its rows that are equal. */
  readonly repeats = new Map<string, [number, number]>();

  /** Notes whole rows of it. */
  rows(schema: Schema, inserted: boolean): void {
    if (!this.atoms.has(schema)) this.atoms.set(schema, { schema, args: [] });
    if (!inserted) return;
    this.inserted.add(schema);
    schema.columns.forEach(([, type], position) => type.startsWith("decimal") && this.decimal(schema.name, position));
  }

  decimal(name: string, position: number): void {
    this.decimals.set(name, (this.decimals.get(name) ?? new Set<number>()).add(position));
  }

  replace(name: string, rows: readonly (readonly Input[])[]): void {
    const first = new Map<string, number>();
    for (const [index, row] of rows.entries()) {
      const place = `A value in row ${index + 1} for ${name}`;
      const text = row
        .map((value) => encodeValue(value instanceof Decimal ? withoutScale(value) : value, place))
        .join();
      const earlier = first.get(text);
      if (earlier !== undefined) return void this.repeats.set(name, [earlier, index + 1]);
      first.set(text, index + 1);
    }
  }

  include({ atoms, inserted, defined, heads, decimals, repeats }: Uses): void {
    heads.forEach((name) => this.heads.add(name));
    decimals.forEach((positions, name) => positions.forEach((position) => this.decimal(name, position)));
    repeats.forEach((numbers, name) => this.repeats.set(name, numbers));
    atoms.forEach((atom, schema) => this.atoms.set(schema, atom));
    inserted.forEach((schema) => this.inserted.add(schema));
    this.defined.push(...defined);
  }
}
