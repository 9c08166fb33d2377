// Declarations that disagree with the graph, and versions that a client could lose.
import assert from "node:assert/strict";

import { not, relation, transaction, variables } from "entaildb";

import { next, test } from "./kit.js";

const Pair = relation("pair", { payer: "string", payee: "string", cents: "int" });
const Swapped = relation("pair", { payee: "string", payer: "string", cents: "int" });
const Renamed = relation("pair", { giver: "string", taker: "string", cents: "int" });
const Paid = relation("paid", { who: "string" });
const columns = { id: "int", state: "string", ver: "int" };
const Order = relation("order", columns, { key: "id", version: "ver" });
const KeyOnly = relation("order", columns, { key: "id" });
const { who } = variables({ who: "string" });
const PAIR = { payer: "ann", payee: "bob", cents: 5 };
const MISORDERED = { name: "CompileError", message: /this order: payer, payee, cents/ };

test("swapped columns are refused, and other names are not", async ({ graph }) => {
  await graph.define(Pair, Paid);
  await graph.insert(Pair, PAIR);
  for (const call of [
    () => graph.query(Swapped),
    () => graph.query(Paid.match({ who }).where(not(Swapped.match({ payee: who })))),
    () => graph.read({ all: Swapped }),
    () => graph.why(Swapped),
    () => graph.whyNot(Swapped.match(PAIR)),
    () => graph.whatIf(transaction().insert(Swapped, PAIR), Pair),
    () => next(graph.subscribe(Swapped)),
    () => next(graph.subscribeGroup({ all: Swapped })),
    () => graph.insert(Swapped, PAIR),
    () => graph.insert(Swapped, PAIR, { replace: true }),
    () => graph.delete(Swapped, PAIR),
    () => graph.delete(Swapped.match({ payee: "ann" })),
    () => graph.update({ insert: [Swapped.match(PAIR)] }),
  ]) {
    await assert.rejects(call, MISORDERED);
  }
  assert.deepEqual((await graph.query(Renamed)).rows, [{ giver: "ann", taker: "bob", cents: 5 }]);
});

test("columns that another program moved are refused", async ({ graph, client, open, server }) => {
  await graph.define(Pair);
  await graph.insert(Pair, PAIR);
  const other = (await open(server.url, { graph: graph.name })).graph();
  await other.execute(".rel drop pair\n+pair(payee: string, payer: string, cents: int)");
  await other.insert(Swapped, PAIR);
  for (const call of [
    () => graph.insert(Pair, PAIR),
    () => graph.delete(Pair.match({ payer: "bob" })),
    () => graph.query(Pair),
    () => graph.read({ all: Pair }),
    () => next(graph.subscribe(Pair)),
    () => next(graph.subscribeGroup({ all: Pair })),
  ]) {
    await assert.rejects(call, { code: "conflict", message: /'payer' is column 2 of 'pair'/ });
  }
  const reads = [Pair.match({ payer: "ann" })];
  await assert.rejects(client.createKey(`${graph.name}_page`, { graph: graph.name, reads }), /this order: payee/);
  await assert.rejects(graph.insert(Pair, PAIR, { replace: true }), /this order: payee/);
  assert.deepEqual((await other.query(Swapped)).rows, [PAIR]);
});

test("a restricted key's relations are checked too", async ({ graph, client, open, server }) => {
  await graph.define(Pair);
  await graph.insert(Pair, PAIR);
  const keyFor = (read) => client.createKey(`${graph.name}_page`, { graph: graph.name, reads: [read] });
  await assert.rejects(keyFor(Swapped.match({ payee: "bob" })), MISORDERED);
  const apiKey = await keyFor(Pair.match({ payer: "ann" }));
  const page = (await open(server.url, { apiKey, graph: graph.name })).graph();
  await assert.rejects(page.query(Swapped.match({ payee: "ann" })), MISORDERED);
  assert.deepEqual((await page.query(Pair.match({ payer: "ann" }))).rows, [PAIR]);
});

test("no call overtakes one that is checked", async ({ graph }) => {
  const calls = [graph.define(Order), graph.insert(Order, { id: 1, state: "new", ver: 1 })];
  assert.deepEqual((await graph.execute("?order(I, S, V)")).rows, [[1, "new", 1]]);
  await Promise.all(calls);
});

test("a key, version or expiry that the graph lacks is refused", async ({ graph }) => {
  const row = { id: 1, state: "paid", ver: 2 };
  await assert.rejects(graph.insert(Order, row), /order\(id\) version ver here, but the graph has none/);
  await graph.define(KeyOnly);
  await assert.rejects(graph.claim(Order, row), /the graph has order\(id\),/);
  const Lease = relation("order", columns, { key: "id", expires: "ver" });
  await assert.rejects(graph.claim(Lease, row, { leaseMs: 1000 }), /an expiry by ver/);
  assert.equal((await graph.commit(transaction().define(Order).insert(Order, row))).inserted, 1);
});

test("define keeps a version", async ({ graph }) => {
  await graph.define(Order);
  await graph.execute(".key order(id) version ver keep 90d");
  await graph.insert(Order, { id: 1, state: "shipped", ver: 3 });
  await graph.delete(Order.match({ id: 1 }));
  await graph.define(KeyOnly);
  await graph.define(Order);
  await assert.rejects(graph.define(relation("order", columns, { key: "state" })), /first run \.key order off/);
  assert.equal((await graph.insert(KeyOnly, { id: 1, state: "paid", ver: 2 })).inserted, 0);
  assert.deepEqual((await graph.execute(".key")).rows[1], ["  order(id) version ver keep 90d"]);
});

test("equal rows are counted or refused", async ({ graph }) => {
  await graph.define(Pair);
  assert.equal((await graph.insert(Pair, [PAIR, PAIR])).inserted, 1);
  await assert.rejects(graph.insert(Pair, [PAIR, PAIR], { replace: true }), /Rows 1 and 2 .*are equal/);
});
