/** Writes that commit together, or not at all. */
import { writeChange } from "./changes.js";
import type { Columns, NewRow } from "./columns.js";
import { Decimal } from "./decimal.js";
import { CompileError } from "./errors.js";
import { checkSigned, identifier, type Iql, Writer, writeRaw } from "./iql.js";
import {
  type Atom,
  checkWhere,
  type Condition,
  type Pattern,
  plainParts,
  Query,
  Rule,
  type Schema,
  writeBody,
  writeTarget,
} from "./query.js";
import { Relation } from "./relation.js";
import { asValue } from "./terms.js";
import { declaration, Uses } from "./uses.js";
import type { Input } from "./values.js";

export type Rows<C> = NewRow<C> | readonly NewRow<C>[];
/** For a relation that is given by its name. */
export type RawRows = readonly (readonly Input[])[];

export interface Update {
  /** Rows to remove. Each pattern is a condition too, and binds its variables. */
  readonly delete?: readonly Pattern<unknown>[];
  readonly insert?: readonly Pattern<unknown>[];
  readonly where?: readonly Condition[];
}

/** `rules` has the names of the rules that the graph holds at that point of the program. */
type Step = (writer: Writer, rules: Set<string>) => string[];

/** Given rows, and what to do with them. */
export interface Part {
  readonly name: string;
  /** Unless the relation was given by its name. */
  readonly schema: Schema | undefined;
  readonly mode: "insert" | "delete" | "replace";
  readonly rows: RawRows;
}

const ROWS_IN_A_STATEMENT = 10_000;

/** Each method adds to it and returns it. Statements see those before them. Pass it to `commit` or `whatIf`. */
export class Transaction {
  /** @internal */
  definesRules = false;
  /** @internal */
  readonly uses = new Uses();
  private readonly guards: Condition[] = [];
  private readonly steps: (Step | Part)[] = [];

  insert<C extends Columns>(relation: Relation<C>, rows: Rows<NoInfer<C>>): this;
  insert(relation: string, rows: RawRows): this;
  insert(relation: Relation | string, rows: object): this {
    return this.list("insert", relation, rows);
  }

  /** The relation ends with exactly these rows. It goes only with inserts, deletes and replaces of given rows. */
  replace<C extends Columns>(relation: Relation<C>, rows: Rows<NoInfer<C>>): this;
  replace(relation: string, rows: RawRows): this;
  replace(relation: Relation | string, rows: object): this {
    return this.list("replace", relation, rows);
  }

  /** Deletes these rows, or all that a pattern and its conditions match. */
  delete<C extends Columns>(relation: Relation<C>, rows: Rows<NoInfer<C>>): this;
  delete(relation: string, rows: RawRows): this;
  delete(matching: Query<unknown>): this;
  delete(target: Relation | string | Query<unknown>, rows?: object): this {
    if (!(target instanceof Query)) return this.list("delete", target, rows);
    const { atom, conditions } = plainParts(target, "delete");
    return this.change([atom], [], conditions);
  }

  /** For each solution of the conditions, deletes and then inserts. With none, it changes nothing. */
  update({ delete: deletes = [], insert: inserts = [], where = [] }: Update): this {
    const atoms = (patterns: readonly Pattern<unknown>[]): Atom[] => patterns.map(({ parts }) => parts.atom);
    if (inserts.length === 0 && deletes.length !== 1) {
      throw new CompileError("An update needs a row to insert, or else exactly one pattern to delete");
    }
    const inserted = atoms(inserts).flatMap(({ args }) => args);
    checkWhere(atoms(deletes), where, inserted);
    return this.change(atoms(deletes), atoms(inserts), where);
  }

  /** Declares relations and rules. The clauses that are given for a head replace those that it has. */
  define(...declarations: (Relation | Rule)[]): this {
    const clauses = declarations.filter((item) => item instanceof Rule);
    const schemas = new Set<Schema>(
      declarations.map((item) => (item instanceof Rule ? item.head.schema : item.schema)),
    );
    const heads = new Set(clauses.map(({ head }) => head.schema.name));
    this.uses.defined.push(...schemas);
    heads.forEach((name) => this.uses.heads.add(name));
    this.definesRules ||= heads.size > 0;
    return this.add((writer, rules) => {
      const drops = [...heads].filter((name) => rules.has(name)).map((name) => `.rule drop ${name}`);
      heads.forEach((name) => rules.add(name));
      return [
        ...drops,
        ...[...schemas].flatMap((schema) => writeDeclaration(schema, writer)),
        ...clauses.map(({ head, body }) => `+${writeTarget(head, writer)} <- ${writeBody(body, writer).join(", ")}`),
      ];
    });
  }

  /** Adds raw statements. */
  execute(statements: string | Iql): this {
    checkSigned(writeRaw(statements, new Writer()));
    return this.add((writer) => [dedent(writeRaw(statements, writer))]);
  }

  /** The transaction commits only if all these hold together, in the state before it. */
  when(...conditions: Condition[]): this {
    this.guards.push(...conditions);
    return this;
  }

  /** @internal */
  write(writer: Writer, rules: Set<string>): string[] {
    writer.uses.include(this.uses);
    const guard = this.guards.length > 0 ? [`require ${writeBody(this.guards, writer).join(", ")}`] : [];
    return [
      ...guard,
      ...this.steps.flatMap((step) => ("rows" in step ? writeFacts(step, writer) : step(writer, rules))),
    ];
  }

  /** @internal All of it, if it is nothing but given rows. */
  parts(): Part[] | undefined {
    const parts = this.steps.filter((step) => "rows" in step);
    return this.guards.length === 0 && parts.length === this.steps.length ? parts : undefined;
  }

  private add(step: Step | Part): this {
    this.steps.push(step);
    return this;
  }

  private list(mode: Part["mode"], relation: Relation | string, given: object | undefined): this {
    const { name, rows } = tabulate(relation, given);
    const schema = relation instanceof Relation ? relation.schema : undefined;
    if (schema) this.uses.rows(schema, mode !== "delete");
    else if (mode !== "delete")
      for (const row of rows) row.forEach((value, at) => value instanceof Decimal && this.uses.decimal(name, at));
    if (mode === "replace") this.uses.replace(name, rows);
    return this.add({ name, schema, mode, rows });
  }

  private change(deletes: Atom[], inserts: Atom[], where: readonly Condition[]): this {
    return this.add((writer) => writeChange(deletes, inserts, where, writer));
  }
}

export function transaction(): Transaction {
  return new Transaction();
}

function tabulate(relation: Relation | string, given: object | undefined): { name: string; rows: RawRows } {
  if (relation instanceof Relation) {
    const rows = (Array.isArray(given) ? given : [given]) as object[];
    return { name: relation.name, rows: Array.from(rows, (row, index) => relation.values(row, index + 1)) };
  }
  if (!Array.isArray(given) || !given.every(Array.isArray)) {
    throw new CompileError("For a relation that is given by its name, pass a list of rows, each a list of values");
  }
  return { name: identifier(relation, "a relation"), rows: given as RawRows };
}

/** The columns that the relation has gained stay. */
function writeDeclaration(schema: Schema, writer: Writer): string[] {
  const { layout } = schema;
  const stored = writer.wider.get(schema) ?? layout;
  const whole = (list: "names" | "types"): string[] => [...layout[list], ...stored[list].slice(layout.names.length)];
  return declaration({ ...layout, names: whole("names"), types: whole("types") });
}

function writeFacts({ name, schema, mode, rows }: Part, writer: Writer): string[] {
  if (mode === "replace") {
    throw new CompileError("A replace can only be committed, and only with inserts and deletes of given rows");
  }
  if (schema && writer.wider.has(schema)) {
    return rows.flatMap((row) => {
      const atoms = [{ schema, args: row.map(asValue) }];
      return mode === "insert" ? writeChange([], atoms, [], writer) : writeChange(atoms, [], [], writer);
    });
  }
  return Array.from({ length: Math.ceil(rows.length / ROWS_IN_A_STATEMENT) }, (_, index) => {
    const slice = rows.slice(index * ROWS_IN_A_STATEMENT, (index + 1) * ROWS_IN_A_STATEMENT);
    const tuples = slice.map((row) => `(${row.map((value) => writer.value(value)).join(", ")})`);
    return `${mode === "insert" ? "+" : "-"}${name}[${tuples.join(", ")}]`;
  });
}

/** An indented line would go on with the statement before it. */
function dedent(text: string): string {
  const margin = (text.match(/^[ \t]*(?=\S)/gm) ?? []).reduce(
    (least, indent) => Math.min(least, indent.length),
    text.length,
  );
  return text.replace(new RegExp(`^[ \\t]{0,${margin}}`, "gm"), "");
}
