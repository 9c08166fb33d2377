// Slips that would give a wrong answer, lose a write or leak a key, if the client let them pass.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";

import { ConnectionFailedError, iql, not, relation, transaction, TruncatedError, variables } from "entaildb";

import { next, plainTest, Server, test } from "./kit.js";
import { Part, PARTS, stock, Supplier } from "./shop.js";

const { sku, other, firm } = variables({ sku: "string", other: "string", firm: "string" });
const parts = Part.match({ sku });
const rowsOf = async (graph, query) => (await graph.query(query)).rows;

plainTest("an answer that the server's cap cut throws", async ({ open }) => {
  const server = await new Server({ "storage.performance.max_result_rows": 2 }).start();
  const graph = (await open(server.url)).graph();
  await stock(graph);
  const Doc = relation("doc", { at: "vector" });
  await graph.define(Doc);
  await graph.insert(Doc, [{ at: [1] }, { at: [2] }, { at: [3] }]);
  for (const call of [
    () => graph.query(Part),
    () => graph.query(parts.limit(3)),
    () => graph.execute("?part(S, N, X), limit(100)"),
    () => graph.read({ few: parts.limit(1), all: Part }),
    () => graph.search(Doc, [1]),
    () => graph.why(Part),
    () => graph.whatIf(transaction().delete(parts), Part),
  ]) {
    await assert.rejects(call, (error) => {
      assert.deepEqual([error.constructor, error.result.rows.length, error.result.totalCount], [TruncatedError, 2, 3]);
      return !error.message.includes("committed");
    });
  }
  for (const query of [Part, parts.orderBy(sku).limit(3)])
    await assert.rejects(next(graph.subscribe(query)), /max_result_rows/);
  assert.deepEqual(await rowsOf(graph, parts.limit(2)), PARTS.slice(0, 2));
  assert.deepEqual(await rowsOf(graph, parts.limit(9, 1)), PARTS.slice(1));
  await assert.rejects(graph.execute('+part("pin", 1, null)\n?part(S, N, X)'), /writes were committed/);

  await graph.execute("+n(1)");
  const live = graph.subscribe("?n(X)");
  await next(live);
  await graph.execute("+n[(2), (3)]");
  const failed = await next(live);
  assert.equal(failed.reason, "subscription_error");
  assert.match(failed.warnings[0], /max_result_rows/);
  await live.close();
});

test("a where that never mentions the row is refused", async ({ graph }) => {
  await stock(graph);
  for (const where of [
    [iql`supplier(Part, ${"acme"})`],
    [iql`supplier(_, "Sku") // Sku`],
    [iql`Sku != "", supplier(Part, "acme")`],
    [sku.ne(""), Supplier.match({ sku: other, firm: "acme" })],
    [Supplier.match({ firm: "acme" })],
  ]) {
    const query = parts.where(...where);
    for (const call of [
      () => graph.query(query),
      () => graph.read({ query }),
      () => next(graph.subscribe(query)),
      () => graph.search(query, [1]),
      () => graph.whatIf(transaction(), query),
      () => graph.delete(query),
      () => graph.update({ delete: [parts], insert: [Part.match({ sku, count: 0 })], where }),
    ])
      await assert.rejects(async () => call(), /never mentions the row/);
  }
  assert.deepEqual(await rowsOf(graph, parts.where(not(Supplier.match({ firm: "nova" })))), PARTS);
  const linked = parts.where(Supplier.match({ sku: other, firm: "zenith" }), sku.eq(other));
  assert.deepEqual(await rowsOf(graph, linked), [PARTS[0]]);
});

test("a limit counts rows, and not the solutions behind them", async ({ graph }) => {
  await stock(graph);
  const supplied = parts.where(Supplier.match({ sku, firm })).orderBy(sku);
  assert.deepEqual(await rowsOf(graph, supplied.limit(2)), PARTS.slice(0, 2));
  assert.deepEqual(await rowsOf(graph, supplied.limit(1, 1)), [PARTS[1]]);
  const firms = Supplier.match({ firm }).select({ firm }).orderBy(firm);
  assert.deepEqual(await rowsOf(graph, firms.limit(2)), [{ firm: "acme" }, { firm: "zenith" }]);
  const byHidden = supplied.select({ firm });
  const whole = await rowsOf(graph, byHidden);
  for (const [count, skip] of [
    [2, 0],
    [1, 1],
    [9, 1],
  ]) {
    const { rows, totalCount } = await graph.query(byHidden.limit(count, skip));
    assert.deepEqual([rows, totalCount], [whole.slice(skip, skip + count), whole.length]);
  }

  for (const page of [supplied.orderBy(firm).limit(2), byHidden.limit(1, 1)]) {
    for (const ask of [() => graph.read({ page }), () => graph.subscribe(page), () => graph.subscribeGroup({ page })])
      await assert.rejects(async () => ask(), { name: "CompileError", message: /Select what you sort by/ });
  }
  assert.deepEqual((await graph.read({ first: supplied.limit(2) })).results.first.rows, PARTS.slice(0, 2));
  assert.equal((await graph.read({ first: byHidden.limit(1) })).results.first.totalCount, whole.length);
});

test("a transaction refuses what it would not store", async ({ graph }) => {
  for (const text of ["n(1)", '  +m(\n  "(")\n  /* and */ n(X) <- m(X)'])
    assert.throws(() => transaction().execute(text), /for n, has no sign/);
  const text = "+m(1)\nrequire m(1)\ninsert n(X) <-\nm(X),\nm(1)\n  , X < 2";
  assert.equal((await graph.commit(transaction().execute(text))).inserted, 2);
});

test("a search that cannot measure its rows fails", async ({ graph }) => {
  const Doc = relation("doc", { id: "int", at: "vector?" });
  await graph.define(Doc);
  await graph.insert(Doc, [{ id: 1, at: [1, 0] }, { id: 2 }]);
  assert.equal((await graph.search(Doc, [1, 1])).length, 1);
  await assert.rejects(graph.search(Doc, [0, 0]), /zeros/);
  await assert.rejects(graph.search(Doc, [1, 1, 1]), /another length/);
  await graph.insert(Doc, { id: 4, at: [1] });
  await assert.rejects(graph.search(Doc, [1, 1], { radius: 1 }), /another length than that of the row 4/);
});

plainTest("an outage neither loses session facts unnoticed nor runs a write that was given up", async ({ open }) => {
  const server = await new Server().start();
  const lost = [];
  const losing = async (options) => {
    let onEvent;
    lost.push(new Promise((resolve) => (onEvent = resolve)));
    return (await open(server.url, { ...options, onEvent })).graph();
  };
  const [graph, eager] = [await losing(), await losing({ queueWrites: false })];
  const query = "?n(X:asc), !hidden(X)";
  await graph.execute("+n[1, 2]\n+hidden(n: int)");
  await graph.execute("hidden(1)");
  await server.stop();
  await Promise.all(lost);
  await assert.rejects(eager.execute("+n(3)"), ConnectionFailedError);
  await assert.rejects(graph.execute("+n(4)", {}, { signal: AbortSignal.timeout(20) }), { code: "cancelled" });
  await server.start();

  assert.deepEqual(await rowsOf(eager, query), [[1], [2]]);
  for (let tries = 0; tries < 2; tries++) await assert.rejects(graph.query(query), { code: "session_lost" });
  const [, rows] = await Promise.all([graph.execute("hidden(1)"), rowsOf(graph, query)]);
  assert.deepEqual(rows, [[2]]);
});

test("no redirect is followed", async ({ open, defer, server }) => {
  const front = createServer((_, reply) => reply.writeHead(307, { Location: server.url }).end());
  await once(front.listen(0, "127.0.0.1"), "listening");
  defer(() => front.close());
  await assert.rejects(open(`127.0.0.1:${front.address().port}`), /307/);
});
