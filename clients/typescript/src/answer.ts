/** The rows that a subscription holds for one query. */
import type { Sides } from "./frames.js";
import { INERT } from "./iql.js";
import type { Compiled } from "./query.js";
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

  /** `name` is that of a member of a group. */
  constructor(
    private readonly query: Compiled<Row>,
    private readonly name?: string,
  ) {}

  get columns(): readonly string[] {
    return this.shape?.columns ?? [];
  }

  get rows(): readonly Row[] {
    if (this.shape === undefined) return [];
    this.sorted ??= shapeRows(this.inOrder(Array.from(this.served.values(), ({ row }) => row)), this.shape);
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
    this.order = sortKeys(this.query.text, columns);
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
    const keys = [...this.order, ...(rows[0] ?? []).map((_, position) => ({ position, sign: 1 }))];
    return [...rows].sort((left, right) => {
      for (const { position, sign } of keys) {
        const order = compareValues(left[position] ?? null, right[position] ?? null);
        if (order !== 0) return sign * order;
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

interface SortKey {
  position: number;
  sign: number;
}

/** A delta gives no positions, so the order of a page is read from the sort marks of its query. */
function sortKeys(query: string, columns: readonly string[]): SortKey[] {
  const code = query.replace(INERT, " ");
  const args = firstArguments(code).map((arg) => arg.replace(/:.*/s, "").trim());
  return Array.from(code.matchAll(/(\w+)\s*:\s*(asc|desc)\b/gi), ([, name = "", direction = ""]) => {
    const own = name === "_" ? -1 : args.indexOf(name);
    return { position: own >= 0 ? own : columns.indexOf(name, args.length), sign: /desc/i.test(direction) ? -1 : 1 };
  });
}

function firstArguments(code: string): string[] {
  const args: string[] = [];
  let depth = 0;
  let start = 0;
  for (const { 0: mark, index } of code.matchAll(/[()[\],]/g)) {
    if (mark === "(" || mark === "[") {
      if (depth++ === 0) start = index + 1;
      continue;
    }
    if (depth === 1) {
      args.push(code.slice(start, index));
      start = index + 1;
    }
    if (mark !== "," && --depth === 0) break;
  }
  return args;
}
