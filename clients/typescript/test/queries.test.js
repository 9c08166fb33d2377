import assert from "node:assert/strict";

import { relation } from "entaildb";

import { has, next, test } from "./kit.js";

const Part = relation("part", { sku: "string", count: "int", note: "string?" }, { key: "sku" });

test("typed rows are written, read and followed", async ({ graph }) => {
  await graph.define(Part);
  const parts = graph.subscribe(Part);
  has(await next(parts), { kind: "snapshot", inserted: [] });
  has(await graph.insert(Part, { sku: "bolt", count: 4 }), { inserted: 1, deleted: 0 });
  assert.deepEqual((await graph.query(Part)).rows, [{ sku: "bolt", count: 4, note: null }]);
  has(await next(parts), { kind: "delta", inserted: [{ sku: "bolt", count: 4, note: null }] });
});
