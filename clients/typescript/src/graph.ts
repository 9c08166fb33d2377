/** One graph: its reads, writes, subscriptions and explanations. */
import { Catalog } from "./catalog.js";
import type { Columns, NewRow, Row } from "./columns.js";
import { compileParts, compileQuery, counting } from "./compile.js";
import type { Connection, ConnectionHooks } from "./connection.js";
import { CompileError, ProtocolError, QueryError } from "./errors.js";
import type { ResultFrame, SnapshotFrame } from "./frames.js";
import { identifier, Iql, switchesGraph, withLists, Writer, writeRaw } from "./iql.js";
import { fitsProgram, load, PROGRAM_BYTES, SMALL_INSERT_BYTES } from "./load.js";
import { Notifications } from "./notifications.js";
import { readText } from "./platform.js";
import { ofFirstAtom, type Proof, type WhyNot } from "./proof.js";
import { checkQuery, Pattern, plainParts, Query, rowShape, type Rule, writeTarget } from "./query.js";
import { asQuery, type Queryable, type Relation, type RowOf } from "./relation.js";
import { answerQuery, compileGroup, nameOf, programRequest, run, runBuilt, type WriteOptions } from "./requests.js";
import { type Answer, makeAnswer, rawResult, type Result, warningsOf, type Written } from "./result.js";
import { type Hit, type SearchOptions, searchProgram } from "./search.js";
import type { RequestOptions } from "./settings.js";
import { GroupSubscription, Subscription } from "./subscription.js";
import { Variable } from "./terms.js";
import { type RawRows, type Rows, Transaction, type Update } from "./transaction.js";
import { Uses } from "./uses.js";
import { formatValue, type Params, type VectorInput } from "./values.js";
import { type WhatIf, whatIf } from "./whatif.js";
import { claim, type Claim, type ClaimOptions, commit, renew } from "./writes.js";

export interface Session {
  readonly sessionId: string;
  /** The user's global role. */
  readonly role: string;
  /** The server's version. */
  readonly version: string;
  /** New at each start of the server. */
  readonly epoch: string;
}

export interface InsertOptions extends WriteOptions {
  /** The relation ends with exactly these rows, and only the difference is committed. */
  readonly replace?: boolean;
}

export interface Snapshot<Queries> {
  readonly revision: number;
  readonly results: { readonly [K in keyof Queries]: Answer<RowOf<Queries[K]>> };
  readonly warnings: readonly string[];
}

/** A row whose `expires` column may be left to a lease. */
export type LeaseRow<C, Expires extends string> = NewRow<Omit<C, Expires>> & Partial<NewRow<C>>;

export function sessionOf({ welcome }: Connection): Session | undefined {
  return (
    welcome && {
      sessionId: welcome.session_id,
      role: welcome.role,
      version: welcome.version,
      epoch: welcome.stream_epoch,
    }
  );
}

/** It has a socket of its own, which opens on first use. Calls may overlap, and run in the order in which they are sent. */
export class Graph extends Catalog {
  private readonly connectAgain: (hooks: ConnectionHooks) => Connection;

  /** @internal */
  constructor(connection: Connection, connectAgain: (hooks: ConnectionHooks) => Connection) {
    super(connection);
    this.connectAgain = connectAgain;
  }

  /** That of the latest login, if there has been one. */
  get session(): Session | undefined {
    return sessionOf(this.connection);
  }

  /** Runs raw IQL. The rows are those of its last query, or else its messages. */
  execute(program: string, params?: Params, options?: WriteOptions): Promise<Result>;
  execute(program: Iql, options?: WriteOptions): Promise<Result>;
  async execute(program: string | Iql, second?: Params | WriteOptions, third?: WriteOptions): Promise<Result> {
    const writer = new Writer();
    const text = program instanceof Iql ? program.write(writer) : program;
    if (switchesGraph(text)) throw new CompileError("A Graph stays on its graph: for another, call client.graph(name)");
    if (program instanceof Iql)
      return rawResult(await run(this.connection, text, writer.params, second as WriteOptions));
    return rawResult(await run(this.connection, text, withLists(text, second as Params), third));
  }

  /** Runs a local file of IQL as one program. A browser passes a `File` or a `Blob`. */
  async load(file: string | URL | Blob, params?: Params, options?: WriteOptions): Promise<Result> {
    return this.execute(await readText(file), params, options);
  }

  async query<Q extends Queryable>(query: Q, options: RequestOptions = {}): Promise<Result<RowOf<Q>>> {
    return answerQuery(this.connection, asQuery<Queryable>(query), options) as Promise<Result<RowOf<Q>>>;
  }

  /** Answers several queries from one state. */
  async read<Queries extends Record<string, Queryable>>(
    queries: Queries,
    options?: RequestOptions,
  ): Promise<Snapshot<Queries>> {
    const counts = Object.entries(queries).flatMap(([name, query]) => {
      const counter = counting(query);
      return counter ? [[`${name} (count)`, counter] as const] : [];
    });
    const group = compileGroup({ ...queries, ...Object.fromEntries(counts) });
    const frame = await this.connection.request<SnapshotFrame>(group.request({ type: "read" }), options);
    const answers = group.members.slice(0, group.members.length - counts.length).map((member, index) => {
      const table = frame.results[index];
      if (table === undefined) throw new ProtocolError("The server's snapshot lacks an answer");
      const answer = makeAnswer(table, member.shape(table.columns));
      const counted = frame.results
        .slice(frame.results.length - counts.length)
        .find(({ name }) => name === `${table.name} (count)`);
      const totalCount = counted?.total_count ?? answer.totalCount;
      return [table.name, counted ? { ...answer, totalCount, truncated: answer.rows.length < totalCount } : answer];
    });
    return { revision: frame.revision, results: Object.fromEntries(answers) as never, warnings: warningsOf(frame) };
  }

  /** The nearest rows first, among all of a relation or those that a pattern and its conditions match. */
  async search<Q extends Relation | Query<unknown>>(
    among: Q,
    vector: VectorInput,
    options: SearchOptions = {},
  ): Promise<Hit<RowOf<Q>>[]> {
    const parts = plainParts(asQuery<Query<unknown>>(among), "search");
    const { rows } = await runBuilt(
      this.connection,
      (writer) => searchProgram(parts, vector, options, writer),
      options,
    );
    if (rows[0]?.at(-1) === null) {
      const row = `the row ${formatValue(rows[0][0] ?? null).slice(0, 60)} of ${parts.atom.schema.name}`;
      throw new QueryError(`The search's vector has another length than that of ${row}`, "validation");
    }
    const { decode } = rowShape<RowOf<Q>>(parts.atom.schema.columns);
    return rows.map((values) => ({ row: decode(values), distance: Number(values.at(-1)) }));
  }

  /** With `orderBy` and `limit`, it follows that window of the answer. */
  subscribe<Q extends Queryable>(query: Q): Subscription<RowOf<Q>> {
    return new Subscription(this.connection, query);
  }

  subscribeGroup<Queries extends Record<string, Queryable>>(queries: Queries): GroupSubscription<Queries> {
    return new GroupSubscription(this.connection, queries);
  }

  /** Tells that something was committed, and not what. To follow rows, subscribe. */
  notifications({ relations }: { readonly relations?: readonly (Relation | string)[] } = {}): Notifications {
    return new Notifications(
      this.connectAgain,
      relations?.map((relation) => identifier(nameOf(relation), "a relation")),
    );
  }

  /** One transaction, which is safe to repeat. The clauses that are given for a head replace those that it has. */
  async define(...declarations: (Relation | Rule)[]): Promise<Written> {
    return this.commit(new Transaction().define(...declarations));
  }

  /** One transaction, of any size. */
  insert<C extends Columns>(relation: Relation<C>, rows: Rows<NoInfer<C>>, options?: InsertOptions): Promise<Written>;
  insert(relation: string, rows: RawRows, options?: InsertOptions): Promise<Written>;
  async insert(relation: Relation | string, given: object, options: InsertOptions = {}): Promise<Written> {
    return this.write(
      new Transaction()[options.replace ? "replace" : "insert"](relation as Relation, given as never),
      SMALL_INSERT_BYTES,
      options,
    );
  }

  /** Deletes these rows, or all that a pattern and its conditions match. */
  delete<C extends Columns>(relation: Relation<C>, rows: Rows<NoInfer<C>>, options?: WriteOptions): Promise<Written>;
  delete(relation: string, rows: RawRows, options?: WriteOptions): Promise<Written>;
  delete(matching: Query<unknown>, options?: WriteOptions): Promise<Written>;
  async delete(target: Relation | string | Query<unknown>, second?: object, third?: WriteOptions): Promise<Written> {
    if (typeof target !== "string" && "parts" in target) return this.commit(new Transaction().delete(target), second);
    return this.commit(new Transaction().delete(target as Relation, second as never), third);
  }

  /** For each solution of the conditions, deletes and then inserts, in one step that no other write comes between. */
  async update(update: Update, options?: WriteOptions): Promise<Written> {
    return this.commit(new Transaction().update(update), options);
  }

  /** It may be of any size if it only inserts, deletes and replaces given rows. */
  commit(transaction: Transaction, options: WriteOptions = {}): Promise<Written> {
    return this.write(transaction, PROGRAM_BYTES, options);
  }

  /** Inserts the row unless its key is held. Of racing claims one wins, and all see the same holder. */
  claim<C extends Columns, Expires extends string>(
    relation: Relation<C, Expires>,
    row: NoInfer<LeaseRow<C, Expires>>,
    options: ClaimOptions = {},
  ): Promise<Claim<Row<C>>> {
    return claim(this.connection, relation, row, options);
  }

  /** Makes a lease run `leaseMs` from now. False if that row is no longer there, in which case nothing is written. */
  renew<C extends Columns, Expires extends string>(
    relation: Relation<C, Expires>,
    row: NoInfer<LeaseRow<C, Expires>>,
    leaseMs: number,
    options: RequestOptions = {},
  ): Promise<boolean> {
    return renew(this.connection, relation, row, leaseMs, options);
  }

  /** Tries the writes without making them, and gives the rows that would enter and leave the query's answer. */
  async whatIf<Q extends Queryable>(
    writes: Transaction | Iql | string,
    query: Q,
    options: RequestOptions = {},
  ): Promise<WhatIf<RowOf<Q>>> {
    const transaction = writes instanceof Transaction ? writes : new Transaction().execute(writes);
    return whatIf(this.connection, transaction, asQuery<Queryable>(query), options) as Promise<WhatIf<RowOf<Q>>>;
  }

  /** A proof for each row of the query's first pattern, down to stored facts. With `full`, aggregates list all their inputs. */
  async why(query: Queryable, options: RequestOptions & { readonly full?: boolean } = {}): Promise<readonly Proof[]> {
    const asked = asQuery(query);
    const parts = asked instanceof Query ? asked.parts : undefined;
    // Unless it computes its columns, the rows to prove are those of the first pattern.
    const ofPattern = parts && Object.values(parts.selection ?? {}).every((term) => term instanceof Variable);
    if (parts) checkQuery(parts);
    const compiled = ofPattern ? compileParts({ ...parts, selection: undefined }) : compileQuery(asked);
    const write = (writer: Writer): string => `.why ${options.full ? "full " : ""}${compiled.write(writer)}`;
    const proofs = (await runBuilt(this.connection, write, options)).proof_trees ?? [];
    return ofPattern ? proofs.map(ofFirstAtom) : proofs;
  }

  /** What keeps each clause from giving a row, which is a pattern with all its values, or text such as `r(1, "a")`. */
  async whyNot(row: Pattern<unknown> | Iql | string, options?: RequestOptions): Promise<WhyNot> {
    const writer = new Writer();
    const text = row instanceof Pattern ? writeTarget(row.parts.atom, writer) : writeRaw(row, writer).trim();
    writer.uses.needsAllColumns = "whyNot";
    const frame = await this.connection.request<ResultFrame>(programRequest(`.why_not ${text}`, writer), options);
    const [proof] = frame.proof_trees ?? [];
    if (proof === undefined) throw new ProtocolError("The server's explanation lacks its tree");
    return { text: frame.rows.map(([line]) => line as string).join("\n"), proof };
  }

  /** @internal Waits for the calls before it, and throws unless these relations have all the graph's columns. */
  async check(given: Uses, use: string, options?: RequestOptions): Promise<void> {
    const uses = new Uses();
    uses.include(given);
    uses.needsAllColumns = use;
    await this.connection.request({ frame: { type: "ping" }, reply: "pong", writes: false, uses }, options);
  }

  private async write(transaction: Transaction, programBytes: number, options: WriteOptions): Promise<Written> {
    const parts = transaction.parts();
    if (parts === undefined || fitsProgram(parts, programBytes)) return commit(this.connection, transaction, options);
    // A load has a socket of its own, so it waits here for the calls that were made before it.
    await this.check(transaction.uses, "A replace or a large write", options);
    const connection = this.connectAgain({ once: true });
    try {
      return await load(connection, parts, transaction.uses, options);
    } finally {
      connection.close();
    }
  }
}
