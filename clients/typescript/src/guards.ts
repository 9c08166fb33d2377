/**
 * Commits writes only if conditions hold. A guard is read first, and the writes then expect that revision of the
 * relations that it read: that needs no further right, and leaves nothing in the graph. It cannot win against a
 * steady stream of writes to those relations, so after a few losses the guard moves into the transaction.
 */
import { Catalog } from "./catalog.js";
import type { Connection } from "./connection.js";
import { CompileError, PreconditionFailedError, QueryError, StatementFailedError } from "./errors.js";
import { Iql, Writer } from "./iql.js";
import { type Condition, Pattern, writeBody } from "./query.js";
import { countdown, run, type WriteOptions } from "./requests.js";
import { makeWritten, type Written } from "./result.js";
import type { RequestOptions } from "./settings.js";
import type { Params } from "./values.js";

interface Writes {
  readonly program: string;
  readonly params: Params;
}

const LATCH = "entail_guard";
const LATCH_SCHEMA = `+${LATCH}(holds: bool, seen: any)`;
const LOSSES_BEFORE_LATCH = 2;

export async function send(
  connection: Connection,
  { program, params }: Writes,
  options: WriteOptions,
): Promise<Written> {
  if (program === "") return { inserted: 0, deleted: 0, revision: undefined, warnings: [] };
  return makeWritten(await run(connection, program, params, options));
}

export async function commitGuarded(
  connection: Connection,
  guards: Condition[],
  writes: Writes,
  options: WriteOptions,
): Promise<Written> {
  const remaining = countdown(connection, options);
  let scope = guardScope(guards);
  if (options.expectRevision !== undefined) {
    await checkGuards(connection, guards, remaining());
    const expectRelations = scope && options.expectRelations && [...scope, ...options.expectRelations];
    return send(connection, writes, { ...options, ...remaining(), expectRelations });
  }
  if (options.expectRelations ?? options.expectEpoch)
    throw new CompileError("expectRelations and expectEpoch need expectRevision");
  for (let losses = 0; ; losses++) {
    try {
      if (losses === LOSSES_BEFORE_LATCH) return await commitLatched(connection, guards, writes, remaining);
    } catch (error) {
      if (!isDenied(error)) throw error;
    }
    const expectRevision = await checkGuards(connection, guards, remaining());
    const expectEpoch = connection.welcome?.stream_epoch;
    try {
      return await send(connection, writes, { ...remaining(), expectRevision, expectRelations: scope, expectEpoch });
    } catch (error) {
      // A relation that does not exist cannot be named in a scope, so the next try expects the whole graph.
      if (error instanceof QueryError && error.code === "validation" && scope !== undefined) scope = undefined;
      else if (!(error instanceof PreconditionFailedError)) throw error;
    }
  }
}

/**
 * The latch's row is taken out again if the guard holds. If it stays, the third statement breaks the schema,
 * with a value from a column of any type, since a constant would be warned of beforehand.
 */
async function commitLatched(
  connection: Connection,
  guards: Condition[],
  writes: Writes,
  remaining: () => RequestOptions,
): Promise<Written> {
  const declared = (await new Catalog(connection).relations()).some(
    ({ name, columns }) => name === LATCH && columns[0]?.type === "bool",
  );
  if (!declared) await run(connection, LATCH_SCHEMA, {}, remaining());
  const writer = new Writer({ ...writes.params });
  const body = writeBody(guards, writer).join(", ");
  const latch = [
    `+${LATCH}(false, 0)`,
    `-${LATCH}(false, 0) <- ${body}`,
    `insert ${LATCH}(Seen, 0) <- ${LATCH}(false, Seen)`,
  ];
  try {
    const frame = await run(connection, [...latch, writes.program].join("\n"), writer.params, remaining());
    return makeWritten({ ...frame, statements: frame.statements?.filter(({ index }) => index >= latch.length) });
  } catch (error) {
    const isFalse = error instanceof StatementFailedError && error.errors[0].index === 2 && error.code === "validation";
    throw isFalse ? falseGuard(body) : error;
  }
}

function isDenied(error: unknown): boolean {
  return error instanceof QueryError && error.code === "access_denied";
}

function falseGuard(body: string): PreconditionFailedError {
  return new PreconditionFailedError(`The guard does not hold: ${body}`, "precondition_failed");
}

/** Returns the revision at which they hold. A trial can ask any body, even one with no positive atom. */
export async function checkGuards(
  connection: Connection,
  guards: Condition[],
  options: RequestOptions,
): Promise<number | undefined> {
  const writer = new Writer();
  const body = writeBody(guards, writer).join(", ");
  const trial = `${LATCH_SCHEMA}\ninsert ${LATCH}(true, 0) <- ${body}\n.whatif ?${LATCH}(Holds, _)`;
  const { rows, revision } = await run(connection, trial, writer.params, options);
  if (rows.length > 0) return revision;
  throw falseGuard(body);
}

/** The relations that conditions read, or `undefined` if that is not known. */
function guardScope(guards: Condition[]): string[] | undefined {
  const names = new Set<string>();
  for (const guard of guards) {
    if (guard instanceof Iql) return undefined;
    const name = guard instanceof Pattern ? guard.parts.atom.schema.name : guard.reads;
    if (name !== undefined) names.add(name);
  }
  return names.size > 0 ? [...names] : undefined;
}
