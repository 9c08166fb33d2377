/** The staged load, which commits any number of given rows as one transaction. */
import type { Request } from "./call.js";
import type { Connection } from "./connection.js";
import { Decimal } from "./decimal.js";
import { CompileError, ProtocolError, QueryError } from "./errors.js";
import { expectedColumns } from "./fit.js";
import type { Frame, ResultFrame } from "./frames.js";
import { preconditions, type WriteOptions } from "./requests.js";
import { makeWritten, type Written } from "./result.js";
import type { Part, RawRows } from "./transaction.js";
import type { Uses } from "./uses.js";
import { encodeValue, type Input } from "./values.js";

/** A server's default `max_query_size_bytes`. */
export const PROGRAM_BYTES = 1024 * 1024;
/** An insert past this is staged, which is quicker and names a bad row. */
export const SMALL_INSERT_BYTES = 128 * 1024;
const FRAME_CHARACTERS = 256 * 1024;
const FRAMES_AHEAD = 4;
const MOST_PARTS = 100_000;

/** Whether a program can say it, and is sure to take at most `limit` bytes. */
export function fitsProgram(parts: readonly Part[], limit: number): boolean {
  let size = 0;
  const fits = (row: readonly Input[]): boolean => {
    for (const value of row) size += 32 + contentBytes(value);
    return size <= limit;
  };
  return parts.every(({ name, mode, rows }) => {
    size += name.length + 8;
    return mode !== "replace" && rows.every(fits);
  });
}

function contentBytes(value: Input): number {
  if (typeof value === "string") return value.length * (/[^ -~]/.test(value) ? 3 : 1);
  if (value instanceof Decimal) return value.text.length;
  return 4 * ((value as { length?: number } | null)?.length ?? 0);
}

/** The same writes in the fewest parts. Their order matters only within a relation. */
function joined(parts: readonly Part[]): Part[] {
  const runs: (Part & { rows: (readonly Input[])[] })[] = [];
  const latest = new Map<string, (typeof runs)[number]>();
  for (const { name, schema, mode, rows } of parts) {
    let run = latest.get(name);
    if (run?.mode !== mode || mode === "replace") {
      run = { name, schema, mode, rows: [] };
      runs.push(run);
      latest.set(name, run);
    }
    for (const row of rows) run.rows.push(row);
  }
  if (runs.length > MOST_PARTS) {
    throw new CompileError(
      `A transaction may have ${MOST_PARTS} runs of inserts or deletes, and this has ${runs.length}. ` +
        "Put the deletes of a relation together, and its inserts.",
    );
  }
  return runs;
}

/** Stages the parts, and commits them as one. `connection` must serve nothing else; closing it abandons the load. */
export async function load(
  connection: Connection,
  given: readonly Part[],
  uses: Uses,
  options: WriteOptions,
): Promise<Written> {
  const parts = joined(given);
  const program = parts.map(({ name, mode }) => `${mode === "delete" ? "-" : "+"}${name}[...]`).join("\n");
  const commit = { type: "load_commit", ...preconditions(options), ...expectedColumns(uses) };
  const acks: Promise<Frame & { rows: number }>[] = [];
  try {
    for (const request of frames(parts)) {
      if (acks.length === FRAMES_AHEAD) await acks.shift();
      const ack = connection.request<Frame & { rows: number }>(
        { ...request, reply: "load_ack", writes: false, program },
        options,
      );
      ack.catch(() => undefined); // Only the first failure is reported, by the `await` that meets it.
      acks.push(ack);
    }
    let staged = 0;
    for (const ack of acks) staged = (await ack).rows;
    const total = parts.reduce((sum, { rows }) => sum + rows.length, 0);
    if (staged !== total) throw new ProtocolError(`The server staged ${staged} of ${total} rows`);
    return makeWritten(
      await connection.request<ResultFrame>({ frame: commit, reply: "result", writes: true, program }, options),
    );
  } catch (error) {
    if (error instanceof QueryError && error.row !== undefined) error.row = rowInPart(parts, error.row);
    throw error;
  }
}

function rowInPart(parts: readonly Part[], rowInLoad: number): number {
  let row = rowInLoad;
  for (const { rows } of parts) {
    if (row <= rows.length) break;
    row -= rows.length;
  }
  return row;
}

function* frames(parts: readonly Part[]): Generator<Pick<Request, "frame" | "encoded">> {
  for (const [index, { name, mode, rows }] of parts.entries()) {
    if (index === 0 && mode !== "delete") {
      yield { frame: { type: "load_begin", relation: name, replace: mode === "replace" } };
    } else {
      // A server that knows no parts refuses these frames. It would ignore a `mode` in `load_begin`.
      if (index === 0) yield { frame: { type: "load_begin" } };
      yield { frame: { type: "load_part", relation: name, mode } };
    }
    for (const batch of batches(name, rows)) yield { frame: { type: "load_rows" }, encoded: `,"rows":[${batch}]` };
  }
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
