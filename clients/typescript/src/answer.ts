/** The rows that a subscription holds for one query. */
import type { Sides } from "./frames.js";
import type { Compiled } from "./compile.js";
import { Writer } from "./iql.js";
import { type SortKey, sortKeys } from "./order.js";
import { type Shape, shapeRows } from "./result.js";
import { compareValues, rowKey, type Value } from "./values.js";

export interface Difference<Row> {
  readonly inserted: Row[];
  readonly retracted: Row[];
}

/** It counts, since rows can look alike: after a projection, or when NaN and null both arrive as `null`. */
type Tally = Map<string, { row: Value[]; count: number }>;

export class HeldAnswer<Row> {
  private shape: Shape<Row> | undefined;
  private order: SortKey[] = [];
  private readonly served: Tally = new Map();
  private readonly projected: Tally = new Map();
  private sorted: Row[] | undefined;
  private readonly decoded = new WeakMap<Value[], Row>();

  /** `name` is that of a member of a group. */
  constructor(
    private readonly query: Compiled<Row>,
    private readonly name?: string,
  ) {}

  get columns(): readonly string[] {
    return this.shape?.columns ?? [];
  }

  /** A row is the same object for as long as it is in the answer. */
  get rows(): readonly Row[] {
    if (this.shape === undefined) return [];
    const { project, decode } = this.shape;
    const decodeOnce = (values: Value[]): Row => {
      const held = (project && this.projected.get(rowKey(values))?.row) ?? values;
      if (!this.decoded.has(held)) this.decoded.set(held, decode(held));
      return this.decoded.get(held) as Row;
    };
    this.sorted ??= shapeRows(this.inOrder(Array.from(this.served.values(), ({ row }) => row)), {
      ...this.shape,
      decode: decodeOnce,
    });
    return this.sorted;
  }

  /** False if the delta retracts a row that is not held, or inserts one that is, which shows that something was lost. */
  fits({ name, inserted, retracted }: Sides & { name?: string }): boolean {
    const counts = new Map<string, number>();
    const move = (row: Value[], step: number): number => {
      const key = rowKey(row);
      const count = (counts.get(key) ?? this.served.get(key)?.count ?? 0) + step;
      counts.set(key, count);
      return count;
    };
    return (
      name === this.name &&
      retracted.every((row) => move(row, -1) >= 0) &&
      inserted.every((row) => move(row, 1) === 1 || row.flat().includes(null))
    );
  }

  replace(columns: readonly string[], rows: Value[][]): Difference<Row> {
    this.shape = this.query.shape(columns);
    this.order = sortKeys(this.query.write(new Writer()), columns);
    const retracted = [...this.served.values()].flatMap(({ row, count }) => Array<Value[]>(count).fill(row));
    return this.apply({ inserted: rows, retracted });
  }

  /** Returns the rows that the caller sees come and go. */
  apply({ inserted, retracted }: Sides): Difference<Row> {
    const { project, decode } = this.shape as Shape<Row>;
    const count = (row: Value[], step: number): Value[][] => {
      const moved = tally(this.served, row, step);
      if (project === undefined) return moved ? [row] : [];
      const values = project(row);
      return tally(this.projected, values, step) ? [values] : [];
    };
    this.sorted = undefined;
    // Inserting first keeps a row that both leaves and enters from being reported at all.
    const entered = this.inOrder(inserted).flatMap((row) => count(row, 1));
    const left = retracted.flatMap((row) => count(row, -1));
    return { inserted: entered.map(decode), retracted: left.map(decode) };
  }

  /** As the server sorts: by the marks, and then by the columns from the left. */
  private inOrder(rows: Value[][]): Value[][] {
    if (this.order.length === 0) return rows;
    const keys = [...this.order, ...(rows[0] ?? []).map((_, column) => ({ column, descending: false }))];
    return [...rows].sort((left, right) => {
      for (const { column, descending } of keys) {
        const order = compareValues(left[column] ?? null, right[column] ?? null);
        if (order !== 0) return descending ? -order : order;
      }
      return 0;
    });
  }
}

/** True if the row came into being, or ceased to. */
function tally(counts: Tally, row: Value[], step: number): boolean {
  const key = rowKey(row);
  const entry = counts.get(key) ?? { row, count: 0 };
  entry.count += step;
  if (entry.count > 0) counts.set(key, entry);
  else counts.delete(key);
  return entry.count === (step > 0 ? 1 : 0);
}
