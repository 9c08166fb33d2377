/** What a request assumes of the graph's relations. */
import type { Atom, Schema } from "./query.js";
import { encodeValue, type Input } from "./values.js";

/** A relation's columns, and what they are for. */
export interface Layout {
  readonly name: string;
  readonly names: readonly string[];
  readonly key: readonly string[];
  readonly version?: string;
  readonly expires?: string;
}

export function keyClause({ name, key, version }: Layout): string {
  return `${name}(${key.join(", ")})${version ? ` version ${version}` : ""}`;
}

export class Uses {
  /** Each relation that is used, with one of its patterns. */
  readonly atoms = new Map<Schema, Atom>();
  readonly inserted = new Set<Schema>();
  readonly defined: Schema[] = [];
  /** For each relation that is replaced, the numbers of two of its rows that are equal. */
  readonly repeats = new Map<string, [number, number]>();

  /** Notes whole rows of it. */
  rows(schema: Schema, inserted: boolean): void {
    if (!this.atoms.has(schema)) this.atoms.set(schema, { schema, args: [] });
    if (inserted) this.inserted.add(schema);
  }

  replace(name: string, rows: readonly (readonly Input[])[]): void {
    const first = new Map<string, number>();
    for (const [index, row] of rows.entries()) {
      const place = `A value in row ${index + 1} for ${name}`;
      const text = row.map((value) => encodeValue(value, place)).join();
      const earlier = first.get(text);
      if (earlier !== undefined) return void this.repeats.set(name, [earlier, index + 1]);
      first.set(text, index + 1);
    }
  }

  include({ atoms, inserted, defined, repeats }: Uses): void {
    repeats.forEach((numbers, name) => this.repeats.set(name, numbers));
    atoms.forEach((atom, schema) => this.atoms.set(schema, atom));
    inserted.forEach((schema) => this.inserted.add(schema));
    this.defined.push(...defined);
  }
}
