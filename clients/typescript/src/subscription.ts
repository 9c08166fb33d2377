/** Standing queries, as async iterators. Each subscribes when it is first asked for a change. */
import { type Difference, HeldAnswer } from "./answer.js";
import { type Compiled, compileExact } from "./compile.js";
import type { Connection } from "./connection.js";
import { type ChangeHeader, follow } from "./follow.js";
import { Stream } from "./inbox.js";
import { asQuery, type Queryable, type RowOf } from "./relation.js";
import { builtRequest, compileGroup, type Group } from "./requests.js";
import type { Value } from "./values.js";

export interface Change<Row = Value[]> extends ChangeHeader, Difference<Row> {}

export interface GroupChange<Queries> extends ChangeHeader {
  readonly members: { readonly [K in keyof Queries]: Difference<RowOf<Queries[K]>> };
}

export class Subscription<Row = Value[]> extends Stream<Change<Row>> {
  private readonly query: Compiled<Row>;
  private readonly answer: HeldAnswer<Row>;

  /** @internal */
  constructor(
    private readonly connection: Connection,
    query: Queryable,
  ) {
    super();
    this.query = compileExact(asQuery(query)) as Compiled<Row>;
    this.answer = new HeldAnswer(this.query);
  }

  /** The whole answer as of the last change that was taken, in the query's order if it has one. */
  get rows(): readonly Row[] {
    return this.answer.rows;
  }

  get columns(): readonly string[] {
    return this.answer.columns;
  }

  protected async *produce(signal: AbortSignal): AsyncGenerator<Change<Row>, undefined> {
    const subscribe = (name: string) => builtRequest((writer) => `.subscribe ${name} ${this.query.write(writer)}`);
    for await (const { differences, ...header } of follow(this.connection, subscribe, [this.answer], signal)) {
      yield { ...header, ...(differences[0] as Difference<Row>) };
    }
    return undefined;
  }
}

/** Several queries that move as one: after each change, all their answers are of one revision. */
export class GroupSubscription<Queries extends Record<string, Queryable>> extends Stream<GroupChange<Queries>> {
  private readonly group: Group;
  private readonly answers: HeldAnswer<unknown>[];

  /** @internal */
  constructor(
    private readonly connection: Connection,
    queries: Queries,
  ) {
    super();
    this.group = compileGroup(queries);
    this.answers = this.group.members.map((member, index) => new HeldAnswer(member, this.group.names[index]));
  }

  /** Each whole answer as of the last change that was taken. */
  get rows(): { readonly [K in keyof Queries]: readonly RowOf<Queries[K]>[] } {
    return this.byName(this.answers.map(({ rows }) => rows));
  }

  protected async *produce(signal: AbortSignal): AsyncGenerator<GroupChange<Queries>, undefined> {
    const subscribe = (subscription: string) => this.group.request({ type: "subscribe", subscription });
    for await (const { differences, ...header } of follow(this.connection, subscribe, this.answers, signal)) {
      yield { ...header, members: this.byName(differences) };
    }
    return undefined;
  }

  private byName(items: unknown[]): never {
    return Object.fromEntries(this.group.names.map((name, index) => [name, items[index]])) as never;
  }
}
