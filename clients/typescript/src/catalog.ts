/** A graph's relations, rules, indexes and grants. The server lists most as text, whose form does not change. */
import type { Columns } from "./columns.js";
import type { Connection } from "./connection.js";
import type { ResultFrame } from "./frames.js";
import { identifier, wholeNumber, word } from "./iql.js";
import type { Relation } from "./relation.js";
import { listing, nameOf, programRequest, run } from "./requests.js";
import type { Metric } from "./search.js";
import type { RequestOptions } from "./settings.js";

export interface RelationInfo {
  readonly name: string;
  readonly arity: number;
  /** Empty if it has no schema. */
  readonly columns: readonly { readonly name: string; readonly type: string }[];
  readonly rows: number;
}

export interface RuleInfo {
  readonly name: string;
  readonly clauses: number;
}

export interface IndexOptions extends RequestOptions {
  readonly metric?: Metric;
  readonly m?: number;
  readonly efConstruction?: number;
  readonly efSearch?: number;
}

export interface IndexInfo {
  readonly name: string;
  readonly relation: string;
  readonly column: string;
  readonly metric: Metric;
  readonly vectors: number;
}

export type GraphRole = "viewer" | "decider" | "writer" | "editor" | "owner";

export interface Grant {
  readonly user: string;
  readonly role: GraphRole;
  /** The only ones that may be written, if the grant lists any. */
  readonly relations: readonly string[] | undefined;
}

export function relationsClause(relations: readonly (Relation | string)[] | undefined): string {
  // An empty list leaves the word by itself, which the server refuses. Leaving it out would grant them all.
  return relations
    ? ` relations ${relations.map((relation) => identifier(nameOf(relation), "a relation")).join(", ")}`
    : "";
}

export class Catalog {
  /** @internal */
  protected readonly connection: Connection;

  /** @internal */
  constructor(connection: Connection) {
    this.connection = connection;
  }

  get name(): string {
    return this.connection.graph;
  }

  /** The stored relations, those that are declared and empty included. */
  async relations(): Promise<RelationInfo[]> {
    const { rows } = await this.connection.request<ResultFrame>({ ...programRequest(".catalog"), writes: false });
    return (rows as [string, number, string | null, number, string | null][])
      .filter(([, , , , clauses]) => clauses === null)
      .map(([name, arity, schema, count]) => {
        const columns = Array.from((schema ?? "").matchAll(/^(\w+): (.*)$/gm), ([, name = "", type = ""]) => ({
          name,
          type,
        }));
        return { name, arity, columns, rows: count };
      });
  }

  /** Deletes its rows, schema, clauses, key, expiry and indexes. */
  async dropRelation(relation: Relation | string): Promise<void> {
    await run(this.connection, `.rel drop ${identifier(nameOf(relation), "a relation")}`);
  }

  async rules(): Promise<RuleInfo[]> {
    const lines = await listing(this.connection, ".rule list", /^ {2}(\w+) \((\d+) clause/);
    return lines.map(([name = "", clauses]) => ({ name, clauses: Number(clauses) }));
  }

  /** The text of each clause of a rule. */
  async clauses(rule: Relation | string): Promise<string[]> {
    return (
      await listing(this.connection, `.rule def ${identifier(nameOf(rule), "a rule")}`, /^ {2}\d+\. (.*)$/s)
    ).flat();
  }

  async dropRule(rule: Relation | string): Promise<void> {
    await run(this.connection, `.rule drop ${identifier(nameOf(rule), "a rule")}`);
  }

  /** The relation's first column is the id, an int. It returns once the index is built. */
  async createIndex<C extends Columns>(
    name: string,
    relation: Relation<C> | string,
    column: keyof C & string,
    options: IndexOptions = {},
  ): Promise<void> {
    const { metric, m, efConstruction, efSearch, timeoutMs, signal } = options;
    const words = [
      `.index create ${word(name, "An index's name")} on ${identifier(nameOf(relation), "a relation")}(${identifier(column, "a column")})`,
    ];
    if (metric !== undefined) words.push(`metric ${word(metric, "The metric")}`);
    for (const [option, value] of Object.entries({ m, ef_construction: efConstruction, ef_search: efSearch })) {
      if (value !== undefined) words.push(`${option} ${wholeNumber(value, option)}`);
    }
    await run(this.connection, words.join(" "), {}, { timeoutMs, signal });
  }

  async indexes(): Promise<IndexInfo[]> {
    const lines = await listing(
      this.connection,
      ".index list",
      /^Index '(.+)' on (\w+)\.(\w+) \(type: \w+, metric: (\w+), vectors: (\d+)/,
    );
    return lines.map(([name = "", relation = "", column = "", metric, vectors]) => {
      return { name, relation, column, metric: metric as Metric, vectors: Number(vectors) };
    });
  }

  async rebuildIndex(name: string, options?: RequestOptions): Promise<void> {
    await run(this.connection, `.index rebuild ${word(name, "An index's name")}`, {}, options);
  }

  async dropIndex(name: string): Promise<void> {
    await run(this.connection, `.index drop ${word(name, "An index's name")}`);
  }

  /** Replaces the user's grant on this graph. With `relations`, only those may be written. */
  async grant(
    user: string,
    role: GraphRole,
    { relations }: { readonly relations?: readonly (Relation | string)[] } = {},
  ): Promise<void> {
    await run(
      this.connection,
      `.kg acl grant ${this.name} ${word(user, "A user's name")} ${word(role, "A role")}${relationsClause(relations)}`,
    );
  }

  async revoke(user: string): Promise<void> {
    await run(this.connection, `.kg acl revoke ${this.name} ${word(user, "A user's name")}`);
  }

  async grants(): Promise<Grant[]> {
    const lines = await listing(this.connection, ".kg acl list", /^ {2}(\S+): (\w+)(?: \(relations (.*)\))?$/);
    return lines.map(([user = "", role, relations]) => ({
      user,
      role: role as GraphRole,
      relations: relations?.split(", "),
    }));
  }
}
