/** How a transaction, a claim and a large insert reach the server. */
import type { Request } from "./call.js";
import type { Connection } from "./connection.js";
import { CompileError, ProtocolError } from "./errors.js";
import type { Frame, ResultFrame } from "./frames.js";
import { wholeNumber, Writer } from "./iql.js";
import { type Condition, rowShape, writeAtom, writeBody, writeTarget } from "./query.js";
import type { Relation } from "./relation.js";
import { listing, preconditions, run, type WriteOptions } from "./requests.js";
import { makeWritten, type Written } from "./result.js";
import type { RequestOptions } from "./settings.js";
import { now } from "./terms.js";
import type { RawRows, Transaction } from "./transaction.js";
import { encodeValue } from "./values.js";

export async function writeTransaction(
  connection: Connection,
  transaction: Transaction,
  writer: Writer,
): Promise<string[]> {
  const rules = transaction.definesRules ? await listing(connection, ".rule list", /^ {2}(\w+) \(/) : [];
  return transaction.write(writer, new Set(rules.flat()));
}

export async function commit(
  connection: Connection,
  transaction: Transaction,
  options: WriteOptions,
): Promise<Written> {
  const writer = new Writer();
  // With no `await`, a plain write is sent before any call that is made after it.
  const lines = transaction.definesRules
    ? await writeTransaction(connection, transaction, writer)
    : transaction.write(writer, new Set());
  if (lines.length === 0) return { inserted: 0, deleted: 0, revision: undefined, warnings: [] };
  return makeWritten(await run(connection, lines.join("\n"), writer.params, options));
}

export interface Claim<Row> {
  readonly won: boolean;
  /** The row that has the key now. It is `null` if there is none and the conditions were false. */
  readonly holder: Row | null;
  readonly revision: number | undefined;
}

export interface ClaimOptions extends RequestOptions {
  readonly when?: readonly Condition[];
  /** Fills the relation's `expires` column with the server's time plus this. */
  readonly leaseMs?: number;
}

export async function claim<Row>(
  connection: Connection,
  relation: Relation,
  row: object,
  options: ClaimOptions,
): Promise<Claim<Row>> {
  const { target, sameKey } = leaseAtoms(relation, row, options.leaseMs);
  const writer = new Writer();
  const holder = writeAtom(sameKey, writer);
  const body = [...writeBody(options.when ?? [], writer), `!${holder}`].join(", ");
  const program = `insert ${writeTarget(target, writer)} <- ${body}\n?${holder}`;
  const frame = await run(connection, program, writer.params, { timeoutMs: options.timeoutMs, signal: options.signal });
  const [values] = frame.rows;
  const { inserted, revision } = makeWritten(frame);
  return {
    won: inserted > 0,
    holder: values === undefined ? null : rowShape<Row>(relation.schema.columns).decode(values),
    revision,
  };
}

export async function renew(
  connection: Connection,
  relation: Relation,
  row: object,
  leaseMs: number,
  options: RequestOptions,
): Promise<boolean> {
  const { target } = leaseAtoms(relation, row, leaseMs);
  const args = relation.schema.columns.map(([name], index) =>
    name === relation.expires ? undefined : target.args[index],
  );
  const writer = new Writer();
  const held = writeAtom({ schema: relation.schema, args }, writer);
  // The query tells, and not the count: a renewal in the same millisecond inserts nothing.
  const program = `insert ${writeTarget(target, writer)} <- ${held}\n?${held}`;
  return (await run(connection, program, writer.params, options)).rows.length > 0;
}

function leaseAtoms(relation: Relation, row: object, leaseMs: number | undefined) {
  const { name, key, expires, schema } = relation;
  if (key.length === 0) throw new CompileError(`${name} has no key, so there is nothing to claim`);
  const optional = schema.columns.filter(([, type]) => type.endsWith("?")).map(([column]) => [column, null] as const);
  const values: Record<string, unknown> = { ...Object.fromEntries(optional), ...row };
  if (leaseMs !== undefined) {
    if (expires === undefined) throw new CompileError(`A lease needs a column that expires, and ${name} has none`);
    values[expires] = now().plus(wholeNumber(leaseMs, "leaseMs"));
  }
  const target = relation.match(values as never).parts.atom;
  const args = schema.columns.map(([column], index) => (key.includes(column) ? target.args[index] : undefined));
  return { target, sameKey: { schema, args } };
}

const FRAME_CHARACTERS = 256 * 1024;
const FRAMES_AHEAD = 4;

/** Whether the rows are few and small enough to be the parameters of one program. */
export function fitsProgram(rows: RawRows): boolean {
  let size = 0;
  return rows.every((row) => {
    for (const value of row) {
      // A character takes at most 6 bytes of JSON, and an element of a vector 25.
      size +=
        48 + (typeof value === "string" ? 6 * value.length : 25 * ((value as { length?: number } | null)?.length ?? 0));
    }
    return size <= FRAME_CHARACTERS;
  });
}

/** Stages the rows, and commits them as one. `connection` must serve nothing else; closing it abandons the load. */
export async function load(
  connection: Connection,
  name: string,
  rows: RawRows,
  replace: boolean,
  options: WriteOptions,
): Promise<Written> {
  const program = `+${name}[...]`;
  const stage = (frame: Request["frame"], encoded?: string): Promise<Frame & { rows: number }> => {
    const ack = connection.request<Frame & { rows: number }>(
      { frame, encoded, reply: "load_ack", writes: false, program },
      options,
    );
    ack.catch(() => undefined); // Only the first failure is reported, by the `await` that meets it.
    return ack;
  };
  const acks = [stage({ type: "load_begin", relation: name, replace })];
  for (const batch of batches(name, rows)) {
    if (acks.length === FRAMES_AHEAD) await acks.shift();
    acks.push(stage({ type: "load_rows" }, `,"rows":[${batch}]`));
  }
  let staged = 0;
  for (const ack of acks) staged = (await ack).rows;
  if (staged !== rows.length) throw new ProtocolError(`The server staged ${staged} of ${rows.length} rows`);
  const frame = { type: "load_commit", ...preconditions(options) };
  return makeWritten(await connection.request<ResultFrame>({ frame, reply: "result", writes: true, program }, options));
}

function* batches(name: string, rows: RawRows): Generator<string> {
  let batch = "";
  for (const [index, row] of rows.entries()) {
    const place = `A value in row ${index + 1} for ${name}`;
    batch += `${batch === "" ? "" : ","}[${row.map((value) => encodeValue(value, place)).join(",")}]`;
    if (batch.length >= FRAME_CHARACTERS || index === rows.length - 1) {
      yield batch;
      batch = "";
    }
  }
}
