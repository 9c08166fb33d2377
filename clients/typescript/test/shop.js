// The small graph that most tests start from.
import { relation, rule, variables } from "entaildb";

export const Part = relation("part", { sku: "string", count: "int", note: "string?" }, { key: "sku" });
export const Supplier = relation("supplier", { sku: "string", firm: "string" });
export const Low = relation("low", { sku: "string" });

export const PARTS = [
  { sku: "bolt", count: 4, note: null },
  { sku: "nut", count: 9, note: null },
  { sku: "washer", count: 2, note: "thin" },
];

export async function stock(graph) {
  const { sku, n } = variables({ sku: "string", n: "int" });
  await graph.define(Part, Supplier, rule(Low.match({ sku }), Part.match({ sku, count: n }), n.lt(5)));
  await graph.insert(Part, PARTS);
  await graph.insert("supplier", [
    ["bolt", "acme"],
    ["bolt", "zenith"],
    ["nut", "acme"],
  ]);
}
