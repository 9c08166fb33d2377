/** Tries writes on a fork of the graph. */
import type { Difference } from "./answer.js";
import { compileQuery } from "./compile.js";
import type { Connection } from "./connection.js";
import { CompileError } from "./errors.js";
import type { Iql, Writer } from "./iql.js";
import type { Query } from "./query.js";
import { countdown, runBuilt } from "./requests.js";
import { warningsOf } from "./result.js";
import type { RequestOptions } from "./settings.js";
import type { Transaction } from "./transaction.js";
import type { Value } from "./values.js";
import { storedRules } from "./writes.js";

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
  const compiled = compileQuery(query);
  if (compiled.hidesColumns) throw new CompileError("A what-if can sort only by what the query selects");
  const rules = await storedRules(connection, transaction);
  const write = (writer: Writer): string =>
    [...transaction.write(writer, new Set(rules)), `.whatif ${compiled.write(writer)}`].join("\n");
  const frame = await runBuilt(connection, write, remaining());
  const { columns, decode } = compiled.shape(frame.columns.slice(1));
  const side = (sign: string): unknown[] =>
    frame.rows.filter(([change]) => change === sign).map((row) => decode(row.slice(1)));
  const { revision = 0, scope } = frame;
  return { columns, inserted: side("+"), retracted: side("-"), revision, scope, warnings: warningsOf(frame) };
}
