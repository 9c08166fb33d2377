/** Tries writes on a fork of the graph. */
import type { Difference } from "./answer.js";
import type { Connection } from "./connection.js";
import { CompileError } from "./errors.js";
import type { ResultFrame } from "./frames.js";
import { type Iql, Writer } from "./iql.js";
import { compileQuery, Query, type QueryParts, wholeAtom, writeAtom, writeBody } from "./query.js";
import { countdown, run } from "./requests.js";
import { type Shape, warningsOf } from "./result.js";
import type { RequestOptions } from "./settings.js";
import type { Transaction } from "./transaction.js";
import type { Value } from "./values.js";
import { writeTransaction } from "./writes.js";

export interface WhatIf<Row = Value[]> extends Difference<Row> {
  readonly columns: readonly string[];
  /** The state that was tried. Pass it as `expectRevision` to commit just what you saw. */
  readonly revision: number;
  /** Whether the server's cap on rows cut the changes. */
  readonly truncated: boolean;
  readonly warnings: readonly string[];
}

export async function whatIf(
  connection: Connection,
  transaction: Transaction,
  query: Query<unknown> | Iql | string,
  options: RequestOptions,
): Promise<WhatIf<unknown>> {
  const remaining = countdown(connection, options);
  const writer = new Writer();
  const writes = await writeTransaction(connection, transaction, writer);
  const writeParams = { ...writer.params };
  const compiled = compileQuery(query, writer);
  const frame = await run(connection, [...writes, `.whatif ${compiled.text}`].join("\n"), writer.params, remaining());
  const shape = compiled.shape(frame.columns.slice(1));
  const warnings = warningsOf(frame);
  if (shape.project === undefined || !(query instanceof Query)) return { ...changes(frame, shape), warnings };
  if (query.parts.limit !== undefined) {
    throw new CompileError("A what-if cannot have a limit beside select or a join: put the join in a rule");
  }
  if (frame.rows.length === 0) return { ...changes(frame, shape), warnings };
  const again = new Writer(writeParams);
  const program = projectedTrial(query.parts, writes, again);
  const trial = await run(connection, program, again.params, remaining());
  return { ...changes({ ...trial, rows: trial.rows.map((row) => row.slice(1)) }, shape), warnings };
}

function changes(
  { rows, revision = 0, truncated }: ResultFrame,
  { columns, decode }: Shape<unknown>,
): Omit<WhatIf<unknown>, "warnings"> {
  const side = (sign: string): unknown[] =>
    rows.filter(([change]) => change === sign).map((row) => decode(row.slice(1)));
  return { columns, inserted: side("+"), retracted: side("-"), revision, truncated };
}

/**
 * A projected row may also rest on solutions that do not change. So this trial stores the projection before the
 * writes and after them, and keeps the rows that are on one side only, each behind its sign.
 */
function projectedTrial({ atom, conditions, selection }: QueryParts, writes: string[], writer: Writer): string {
  const whole = wholeAtom(atom, "_w");
  const terms = (selection === undefined ? whole.args : Object.values(selection)).map((term) => term?.write(writer));
  const body = [writeAtom(whole, writer), ...writeBody(conditions, writer)].join(", ");
  const row = terms.map((_, index) => `C${index}`).join(", ");
  const types = terms.map((_, index) => `c${index}: any`).join(", ");
  return [
    `+entail_seen(side: string, ${types})`,
    `insert entail_seen("-", ${terms.join(", ")}) <- ${body}`,
    ...writes,
    `insert entail_seen("+", ${terms.join(", ")}) <- ${body}`,
    `-entail_seen(Side, ${row}) <- entail_seen(Side, ${row}), entail_seen(Other, ${row}), Side != Other`,
    `.whatif ?entail_seen(Side, ${row})`,
  ].join("\n");
}
