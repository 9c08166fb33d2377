/** The frames that ask for something. */
import type { Request } from "./call.js";
import { type Compiled, compileExact, compileQuery, counting } from "./compile.js";
import type { Connection } from "./connection.js";
import { CompileError, DeadlineExceededError } from "./errors.js";
import { expectedColumns } from "./fit.js";
import type { ResultFrame } from "./frames.js";
import { type Iql, mayWrite, wholeNumber, Writer } from "./iql.js";
import { Query } from "./query.js";
import { asQuery, type Queryable, type Relation } from "./relation.js";
import { makeResult, type Result } from "./result.js";
import type { RequestOptions } from "./settings.js";
import { Uses, type Wider } from "./uses.js";
import { type Arguments, encodeParams } from "./values.js";

export interface WriteOptions extends RequestOptions {
  /** Commit only if nothing in scope has changed since this revision. */
  readonly expectRevision?: number;
  /** The scope, with all that these are derived from; the whole graph unless given. */
  readonly expectRelations?: readonly (Relation | string)[];
  /** Fail after a restart too. It is the `epoch` of the session that gave the revision. */
  readonly expectEpoch?: string;
}

export function nameOf(relation: Relation | string): string {
  return typeof relation === "string" ? relation : relation.name;
}

export function preconditions({ expectRevision, expectRelations, expectEpoch }: WriteOptions): object {
  return {
    // NaN would go out as null, which the server takes for no precondition.
    expect_revision: expectRevision === undefined ? undefined : wholeNumber(expectRevision, "expectRevision"),
    expect_relations: expectRelations?.map(nameOf),
    expect_epoch: expectEpoch,
  };
}

export function programRequest(program: string, values: Arguments | Writer = {}, options: WriteOptions = {}): Request {
  const { params, uses } = values instanceof Writer ? values : { params: values, uses: undefined };
  if (/\p{Surrogate}/u.test(program)) throw new CompileError("The program holds half of a surrogate pair");
  const frame = {
    type: "execute",
    program,
    chunk_proofs: /\.why/i.test(program) || undefined,
    ...preconditions(options),
    ...expectedColumns(uses, program),
  };
  return { frame, params, uses, reply: "result", writes: mayWrite(program), program };
}

export function run(
  connection: Connection,
  program: string,
  values?: Arguments,
  options?: WriteOptions,
): Promise<ResultFrame> {
  return connection.request(programRequest(program, values, options), options);
}

/** One that can be written again, for relations that have gained columns. */
export function builtRequest(write: (writer: Writer) => string, options?: WriteOptions, wider?: Wider): Request {
  const writer = new Writer(wider);
  return { ...programRequest(write(writer), writer, options), widened: (more) => builtRequest(write, options, more) };
}

export function runBuilt(
  connection: Connection,
  write: (writer: Writer) => string,
  options?: WriteOptions,
): Promise<ResultFrame> {
  return connection.request(builtRequest(write, options), options);
}

/**
 * If it sorts by what it does not show, a limit may count a row several times. So ever more of the server's rows are
 * read from the start, and the rows are counted with no order.
 */
export async function answerQuery(
  connection: Connection,
  query: Query<unknown> | Iql | string,
  options: RequestOptions,
): Promise<Result<unknown>> {
  const remaining = countdown(connection, options);
  const compiled = compileQuery(query);
  const frame = await runBuilt(connection, compiled.write, options);
  const result = makeResult(frame, compiled.shape(frame.columns));
  if (!(query instanceof Query) || !frame.truncated || !compiled.hidesColumns) return result;
  const { count = 0, skip = 0 } = query.parts.limit ?? {};
  const ask = (asked: Query<unknown>): Promise<ResultFrame> =>
    runBuilt(connection, compileQuery(asked).write, remaining());
  for (let window = count + skip; ; window *= 2) {
    const reply = skip === 0 && window === count ? frame : await ask(query.limit(window));
    const first = makeResult(reply, compiled.shape(reply.columns));
    if (first.truncated && first.rows.length < count + skip) continue;
    const rows = first.rows.slice(skip, skip + count);
    const counter = first.truncated ? counting(query) : undefined;
    const totalCount = counter ? (await ask(counter)).total_count : first.rows.length;
    return { ...first, rows, totalCount, truncated: rows.length < totalCount };
  }
}

/** Shares one deadline among several requests. */
export function countdown(
  connection: Connection,
  { timeoutMs, signal, timings }: RequestOptions,
): () => RequestOptions {
  const deadline = performance.now() + (timeoutMs ?? connection.settings.timeoutMs);
  return () => {
    const left = deadline - performance.now();
    if (left > 0) return { timeoutMs: left, signal, timings };
    throw new DeadlineExceededError("The request passed its deadline", "deadline_exceeded");
  };
}

/** The rows of a listing, each as its text. */
export async function messages(connection: Connection, command: string): Promise<string[]> {
  const { rows } = await connection.request<ResultFrame>({ ...programRequest(command), writes: false });
  return rows.flatMap(([message]) => (message as string).split("\n"));
}

/** The groups of each line of a listing that has the form. */
export async function listing(connection: Connection, command: string, form: RegExp): Promise<string[][]> {
  return (await messages(connection, command)).flatMap((line) => {
    const match = form.exec(line);
    return match === null ? [] : [match.slice(1)];
  });
}

export interface Group {
  readonly names: string[];
  readonly members: Compiled<unknown>[];
  request(frame: Request["frame"]): Request;
}

/** Several queries for a `read` or a `subscribe`. */
export function compileGroup(queries: Readonly<Record<string, Queryable>>): Group {
  const names = Object.keys(queries);
  const members = Object.values(queries).map((query) => compileExact(asQuery(query)));
  const request = (frame: Request["frame"], wider?: Wider): Request => {
    const uses = new Uses();
    const texts: string[] = [];
    const encoded = members.map((member, index) => {
      const writer = new Writer(wider);
      const query = member.write(writer);
      texts.push(query);
      uses.include(writer.uses);
      return `${JSON.stringify({ name: names[index], query }).slice(0, -1)},"params":${encodeParams(writer.params)}}`;
    });
    return {
      frame: { ...frame, ...expectedColumns(uses) },
      encoded: `,"queries":[${encoded.join(",")}]`,
      uses,
      widened: (more) => request(frame, more),
      reply: "snapshot",
      writes: false,
      program: texts.join("\n"),
    };
  };
  return { names, members, request };
}
