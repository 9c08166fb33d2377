// Compiled against the packed declarations, and never run. Each marked line must be refused.
import { connect, count, type Decimal, ifElse, relation, rowOf, sum, transaction, variables } from "entaildb";

const Part = relation("part", { sku: "string", count: "int", id: "bigint?", at: "vector(2)?" }, { key: "sku" });
const Lease = relation("lease", { job: "int", until: "timestamp" }, { key: "job", expires: "until" });
const { sku, n } = variables({ sku: "string", n: "int" });
const graph = (await connect()).graph();

export const rows: { sku: string; count: number; id: bigint | null; at: number[] | null }[] = (await graph.query(Part))
  .rows;
export const picked: readonly { n: number }[] = graph.subscribe(Part.match({ count: n }).select({ n })).rows;
export const read: string | undefined = (await graph.read({ Part })).results.Part.rows[0]?.sku;
export const holder: number | undefined = (await graph.claim(Lease, { job: 1 }, { leaseMs: 1 })).holder?.until;
const Entry = relation("entry", { sku: "string", amount: "decimal" });
const { amount } = variables({ amount: "decimal" });
const totals = Entry.match({ sku, amount })
  .where(sku.in(["a"]), rowOf(amount, sku).gt([1, "a"]))
  .select({ total: sum(amount), half: amount.dividedBy(2), rows: count(), size: ifElse(amount.gt(5), "big", sku) });
export const sums: { total: Decimal; half: Decimal; rows: number; size: string }[] = (await graph.query(totals)).rows;

// @ts-expect-error A float is no decimal.
await graph.insert(Entry, { sku: "a", amount: 0.1 });
// @ts-expect-error The list has another type.
n.in(["5"]);
// @ts-expect-error The rows differ in length.
rowOf(n, sku).gt([1]);
// @ts-expect-error A column is missing.
await graph.insert(Part, { sku: "a" });
// @ts-expect-error A value has the wrong type.
transaction().insert(Part, [{ sku: "a", count: "1" }]);
// @ts-expect-error There is no such column.
Part.match({ colour: "red" });
// @ts-expect-error A string variable cannot stand in an int column.
Part.match({ count: sku });
// @ts-expect-error An int is compared with a string.
n.lt("5");
// @ts-expect-error The key is no column.
relation("r", { a: "int" }, { key: "b" });
// @ts-expect-error The row has only what was selected.
export const lost = (await graph.query(Part.match({ sku, count: n }).select({ sku }))).rows[0]?.count;
// @ts-expect-error Only the column that expires may be left to the lease.
await graph.claim(Lease, {}, { leaseMs: 1 });
