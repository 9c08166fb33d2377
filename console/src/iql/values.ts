// Values as people read them, and in the engine's order.
import { compareValues, Decimal, Float, formatValue, type SortKey, type Value } from "../client.js";

export type Row = readonly Value[];

export const isNumber = (value: Value): value is number | bigint | Float | Decimal =>
  typeof value === "number" || typeof value === "bigint" || value instanceof Float || value instanceof Decimal;

/** A string with no quotes, and anything else as it is written. */
export const plainText = (value: Value): string => (typeof value === "string" ? value : formatValue(value));

/** Equal exactly for identical rows: 1, 1.0 and "1" all differ. */
export const rowText = (row: Row): string => row.map(formatValue).join(", ");

export const atomText = (relation: string, row: Row, columns?: readonly string[]): string =>
  columns?.length === row.length
    ? `${relation}{${row.map((value, i) => `${columns[i]}: ${formatValue(value)}`).join(", ")}}`
    : `${relation}(${rowText(row)})`;

function compareRows(a: Row, b: Row): number {
  for (let i = 0; i < a.length; i++) {
    const order = compareValues(a[i] ?? null, b[i] ?? null);
    if (order !== 0) return order;
  }
  return 0;
}

/** Ties go by the columns from the left, as in the engine. */
export function rowOrder(keys: readonly SortKey[]): (a: Row, b: Row) => number {
  return (a, b) => {
    for (const { column, descending } of keys) {
      const order = compareValues(a[column] ?? null, b[column] ?? null);
      if (order !== 0) return descending ? -order : order;
    }
    return compareRows(a, b);
  };
}
