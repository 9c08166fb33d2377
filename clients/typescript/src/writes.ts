/** How a transaction and a claim reach the server. */
import { writeChange } from "./changes.js";
import type { Connection } from "./connection.js";
import { CompileError } from "./errors.js";
import type { ResultFrame } from "./frames.js";
import { wholeNumber, type Writer } from "./iql.js";
import { type Condition, not, Pattern, rowShape, writeAtom } from "./query.js";
import type { Relation } from "./relation.js";
import { builtRequest, listing, runBuilt, type WriteOptions } from "./requests.js";
import { makeWritten, type Written } from "./result.js";
import type { RequestOptions } from "./settings.js";
import { now } from "./terms.js";
import type { Transaction } from "./transaction.js";

/** The names of the graph's rules, if the transaction needs them. */
export async function storedRules(connection: Connection, transaction: Transaction): Promise<string[]> {
  return transaction.definesRules ? (await listing(connection, ".rule list", /^ {2}(\w+) \(/)).flat() : [];
}

export async function commit(
  connection: Connection,
  transaction: Transaction,
  options: WriteOptions,
): Promise<Written> {
  // With no `await`, a plain write is sent before any call that is made after it.
  const rules = transaction.definesRules ? await storedRules(connection, transaction) : [];
  const request = builtRequest((writer) => transaction.write(writer, new Set(rules)).join("\n"), options);
  if (request.program === "") return { inserted: 0, deleted: 0, revision: undefined, warnings: [] };
  return makeWritten(await connection.request<ResultFrame>(request, options));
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
  const where = [...(options.when ?? []), not(new Pattern({ atom: sameKey, conditions: [] }))];
  const write = (writer: Writer): string =>
    [...writeChange([], [target], where, writer), `?${writeAtom(sameKey, writer)}`].join("\n");
  const frame = await runBuilt(connection, write, { timeoutMs: options.timeoutMs, signal: options.signal });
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
  const held = { schema: relation.schema, args };
  const where = [new Pattern({ atom: held, conditions: [] })];
  // The query tells, and not the count: a renewal in the same millisecond inserts nothing.
  const write = (writer: Writer): string =>
    [...writeChange([], [target], where, writer), `?${writeAtom(held, writer)}`].join("\n");
  return (await runBuilt(connection, write, options)).rows.length > 0;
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
