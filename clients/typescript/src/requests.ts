/** The frames that ask for something. */
import type { Request } from "./call.js";
import type { Connection } from "./connection.js";
import { CompileError, DeadlineExceededError, QueryError } from "./errors.js";
import { expectedColumns } from "./fit.js";
import type { ResultFrame } from "./frames.js";
import { type Iql, mayWrite, wholeNumber, Writer } from "./iql.js";
import { type Compiled, compileDistinct, compileExact, compileQuery, mayRepeatRows, Query } from "./query.js";
import { asQuery, type Queryable, type Relation } from "./relation.js";
import { makeResult, type Result } from "./result.js";
import type { RequestOptions } from "./settings.js";
import { Uses } from "./uses.js";
import { encodeParams, type Params } from "./values.js";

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

export function programRequest(program: string, values: Params | Writer = {}, options: WriteOptions = {}): Request {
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
  values?: Params | Writer,
  options?: WriteOptions,
): Promise<ResultFrame> {
  return connection.request(programRequest(program, values, options), options);
}

/**
 * A limit counts solutions, of which a join or a `select` may give several for one row. So a page that has such
 * repeats, or may have skipped some, is asked for again.
 */
export async function answerQuery(
  connection: Connection,
  query: Query<unknown> | Iql | string,
  options: RequestOptions,
): Promise<Result<unknown>> {
  const remaining = countdown(connection, options);
  const writer = new Writer();
  const compiled = compileQuery(query, writer);
  const frame = await run(connection, compiled.text, writer, options);
  const result = makeResult(frame, compiled.shape(frame.columns));
  if (!(query instanceof Query) || !frame.truncated || !mayRepeatRows(query.parts)) return result;
  const isDoubtful = query.parts.limit?.skip || result.rows.length < frame.rows.length;
  return isDoubtful ? distinctPage(connection, query, remaining) : result;
}

/** A rule lets the server count rows. Failing that, ever more solutions are read from the start. */
async function distinctPage(
  connection: Connection,
  query: Query<unknown>,
  remaining: () => RequestOptions,
): Promise<Result<unknown>> {
  const ask = async (program: string, compiled: Compiled<unknown>, writer: Writer): Promise<Result<unknown>> => {
    const frame = await run(connection, program, writer, remaining());
    return makeResult(frame, compiled.shape(frame.columns));
  };
  try {
    const writer = new Writer();
    const distinct = compileDistinct(query.parts, writer);
    if (distinct) return await ask(`${distinct.rule}\n${distinct.text}`, distinct, writer);
  } catch (error) {
    // A restricted key may bring no rule.
    if (!(error instanceof QueryError && error.code === "access_denied")) throw error;
  }
  const { count = 0, skip = 0 } = query.parts.limit ?? {};
  for (let window = count + skip; ; window *= 2) {
    const writer = new Writer();
    const compiled = compileQuery(query.limit(window), writer);
    const first = await ask(compiled.text, compiled, writer);
    if (first.truncated && first.rows.length < count + skip) continue;
    const rows = first.rows.slice(skip, skip + count);
    return { ...first, rows, truncated: first.truncated || rows.length < first.rows.length };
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
  const encoded: string[] = [];
  const uses = new Uses();
  const members = Object.entries(queries).map(([name, query]) => {
    const writer = new Writer();
    const member = compileExact(asQuery(query), writer);
    encoded.push(
      `${JSON.stringify({ name, query: member.text }).slice(0, -1)},"params":${encodeParams(writer.params)}}`,
    );
    uses.include(writer.uses);
    return member;
  });
  return {
    names: Object.keys(queries),
    members,
    request: (frame) => ({
      frame: { ...frame, ...expectedColumns(uses) },
      encoded: `,"queries":[${encoded.join(",")}]`,
      uses,
      reply: "snapshot",
      writes: false,
      program: members.map(({ text }) => text).join("\n"),
    }),
  };
}
