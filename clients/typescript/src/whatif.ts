/** Tries writes on a fork of the graph. */
import type { Difference } from "./answer.js";
import type { Connection } from "./connection.js";
import { CompileError } from "./errors.js";
import { type Iql, Writer } from "./iql.js";
import { type Compiled, compileDistinct, compileQuery, mayRepeatRows, Query } from "./query.js";
import { countdown, run } from "./requests.js";
import { warningsOf } from "./result.js";
import type { RequestOptions } from "./settings.js";
import type { Transaction } from "./transaction.js";
import type { Value } from "./values.js";
import { writeTransaction } from "./writes.js";

export interface WhatIf<Row = Value[]> extends Difference<Row> {
  readonly columns: readonly string[];
  /** The state that was tried. Pass it as `expectRevision` to commit just what you saw. */
  readonly revision: number;
  /** Pass it as `expectRelations`, and changes that cannot alter the effect do not stop the commit. */
  readonly scope: readonly string[] | undefined;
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
  const { rules, compiled } = compileTrial(query, writer);
  const program = [...writes, ...rules, `.whatif ${compiled.text}`].join("\n");
  const frame = await run(connection, program, writer, remaining());
  const { columns, decode } = compiled.shape(frame.columns.slice(1));
  const side = (sign: string): unknown[] =>
    frame.rows.filter(([change]) => change === sign).map((row) => decode(row.slice(1)));
  const { revision = 0, scope } = frame;
  return { columns, inserted: side("+"), retracted: side("-"), revision, scope, warnings: warningsOf(frame) };
}

/** A selected row leaves only with the last of the rows behind it, and a rule lets the server see to that. */
function compileTrial(
  query: Query<unknown> | Iql | string,
  writer: Writer,
): { rules: string[]; compiled: Compiled<unknown> } {
  if (!(query instanceof Query) || !(query.parts.selection ?? mayRepeatRows(query.parts)))
    return { rules: [], compiled: compileQuery(query, writer) };
  const compiled = compileDistinct(query.parts, writer);
  if (compiled === undefined) throw new CompileError("A what-if can sort only by what the query selects");
  return { rules: [compiled.rule], compiled };
}
