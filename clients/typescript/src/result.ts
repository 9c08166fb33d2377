/** What queries and writes return. */
import type { Reply, ResultFrame, Table } from "./frames.js";
import type { Proof } from "./proof.js";
import { rowKey, type Value } from "./values.js";

export interface StatementCount {
  readonly index: number;
  readonly kind: string;
  readonly inserted: number;
  readonly deleted: number;
}

export interface Answer<Row = Value[]> {
  readonly columns: readonly string[];
  readonly rows: Row[];
  /** The rows that there were before the query's `limit` cut them. */
  readonly totalCount: number;
  readonly truncated: boolean;
}

/** The counts are of what really changed. A row that a key replaced counts as deleted. */
export interface Written {
  readonly inserted: number;
  readonly deleted: number;
  /** The state in which the changes are visible. */
  readonly revision: number | undefined;
  /** Likely mistakes that the server found. */
  readonly warnings: readonly string[];
}

export interface Result<Row = Value[]> extends Answer<Row>, Written {
  readonly statements: readonly StatementCount[];
  /** After a `.whatif`: the `expectRelations` for its commit, or none for the whole graph. */
  readonly scope: readonly string[] | undefined;
  readonly proofs: readonly Proof[];
  /** If session data took part: whether each of the server's rows would be there without it. */
  readonly provenance: readonly ("persistent" | "ephemeral" | "unknown")[] | undefined;
  readonly executionTimeMs: number;
  readonly timings: Timings | undefined;
}

/** In microseconds. The last two are there if the call asked with `timings`. */
export interface Timings {
  readonly totalUs: number;
  readonly parseUs: number;
  readonly planUs: number;
  readonly queueUs?: number;
  /** The relations that were evaluated. */
  readonly rules?: readonly { readonly relation: string; readonly us: number }[];
}

/** How the server's rows for a query become the caller's. */
export interface Shape<Row> {
  readonly columns: readonly string[];
  /** Keeps the values that the caller's row is made of. Where it is absent, all are. */
  readonly project?: (row: Value[]) => Value[];
  readonly decode: (values: Value[]) => Row;
}

export function rawShape(columns: readonly string[]): Shape<Value[]> {
  return { columns, decode: (values) => values };
}

/** Several of the server's rows may stand behind one of the caller's, which then comes once, at its first place. */
export function shapeRows<Row>(rows: Value[][], { project, decode }: Shape<Row>): Row[] {
  if (project === undefined) return rows.map(decode);
  const distinct = new Map(rows.map(project).map((values) => [rowKey(values), values]));
  return Array.from(distinct.values(), decode);
}

export function makeAnswer<Row>(table: Table, shape: Shape<Row>): Answer<Row> {
  const rows = shapeRows(table.rows, shape);
  const totalCount = table.truncated ? table.total_count : rows.length;
  return { columns: shape.columns, rows, totalCount, truncated: table.truncated };
}

export function warningsOf(frame: Reply): readonly string[] {
  return frame.metadata?.warnings ?? [];
}

export function makeWritten(frame: ResultFrame): Written {
  const total = (field: "inserted" | "deleted"): number =>
    (frame.statements ?? []).reduce((sum, statement) => sum + statement[field], 0);
  return {
    inserted: total("inserted"),
    deleted: total("deleted"),
    revision: frame.revision,
    warnings: warningsOf(frame),
  };
}

export function makeResult<Row>(frame: ResultFrame, shape: Shape<Row>): Result<Row> {
  const timing = frame.timing_breakdown;
  return {
    ...makeAnswer(frame, shape),
    ...makeWritten(frame),
    statements: frame.statements ?? [],
    scope: frame.scope,
    proofs: frame.proof_trees ?? [],
    provenance: frame.row_provenance,
    executionTimeMs: frame.execution_time_ms,
    timings: timing && {
      totalUs: timing.total_us,
      parseUs: timing.parse_us,
      planUs: timing.optimize_us,
      ...(timing.queue_us !== undefined && { queueUs: timing.queue_us }),
      ...(timing.rules && { rules: timing.rules.map((rule) => ({ relation: rule.rule_head, us: rule.execution_us })) }),
    },
  };
}

export function rawResult(frame: ResultFrame): Result {
  return makeResult(frame, rawShape(frame.columns));
}
