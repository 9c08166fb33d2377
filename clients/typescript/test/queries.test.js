import assert from "node:assert/strict";

import { avg, call, CompileError, count, iql, not, relation, rule, topK, transaction, variables } from "entaildb";

import { has, test } from "./kit.js";
import { Low, Part, PARTS, stock, Supplier } from "./shop.js";

const { sku, n, firm, twice } = variables({ sku: "string", n: "int", firm: "string", twice: "int" });
const rowsOf = async (graph, query) => (await graph.query(query)).rows;
const skus = async (graph, query) => (await rowsOf(graph, query)).map((row) => row.sku);

test("a query filters, joins, negates, computes and projects", async ({ graph, warnings }) => {
  await stock(graph);
  const parts = Part.match({ sku, count: n });
  assert.deepEqual(await rowsOf(graph, Part), PARTS);
  assert.deepEqual(await skus(graph, Part.match({ note: null })), ["bolt", "nut"]);
  assert.deepEqual(await skus(graph, parts.where(n.ge(4), n.ne(9), n.le(9), n.gt(0))), ["bolt"]);
  assert.deepEqual(await skus(graph, parts.where(Supplier.match({ sku, firm }))), ["bolt", "nut"]);
  assert.deepEqual(await skus(graph, parts.where(not(Supplier.match({ sku })))), ["washer"]);
  assert.deepEqual(await skus(graph, parts.where(call("upper", sku).eq("NUT"), iql`N > ${3}`)), ["nut"]);
  const doubled = parts.where(sku.eq("bolt"), twice.eq(n.plus(2).minus(1).times(2).mod(7))).select({ twice });
  assert.deepEqual(await rowsOf(graph, doubled), [{ twice: 3 }]);
  assert.deepEqual(await rowsOf(graph, Supplier.match({ firm }).select({ firm })), [
    { firm: "acme" },
    { firm: "zenith" },
  ]);
  assert.deepEqual(warnings, []);
});

test("the server sorts and cuts, by keys in any order", async ({ graph }) => {
  await stock(graph);
  const page = await graph.query(Part.match({ count: n }).orderBy(n.desc()).limit(1, 1));
  has(page, { rows: [PARTS[0]], totalCount: 3, truncated: true });
  const byFirm = await rowsOf(graph, Supplier.match({ sku, firm }).orderBy(firm, sku.desc()));
  assert.deepEqual(byFirm.map(Object.values), [
    ["nut", "acme"],
    ["bolt", "acme"],
    ["bolt", "zenith"],
  ]);
});

test("rules aggregate, and defining one again replaces it", async ({ graph }) => {
  await stock(graph);
  const Summary = relation("summary", { parts: "int", mean: "float" });
  const Most = relation("most", { sku: "string", count: "int" });
  const parts = Part.match({ sku, count: n });
  await graph.define(
    rule(Summary.match({ parts: count(sku), mean: avg(n) }), parts),
    rule(Most.match({ sku: topK(1, sku, n.desc()) }), parts),
  );
  assert.deepEqual(await rowsOf(graph, Summary), [{ parts: 3, mean: 5 }]);
  assert.deepEqual(await rowsOf(graph, Most), [{ sku: "nut", count: 9 }]);
  await graph.define(rule(Low.match({ sku }), parts, n.lt(3)), rule(Low.match({ sku }), parts, n.gt(8)));
  assert.deepEqual(await skus(graph, Low), ["nut", "washer"]);
  assert.equal((await graph.clauses(Low)).length, 2);
});

test("raw IQL takes parameters, and a read is of one revision", async ({ graph }) => {
  await stock(graph);
  const { revision } = await graph.execute("+note($text)", { text: '$x "\n-part(A, B, C)' });
  const snapshot = await graph.read({ notes: "?note(T)", low: Low, nut: iql`?part(${"nut"}, N, _)` });
  assert.equal(snapshot.revision, revision);
  assert.deepEqual(snapshot.results.notes.rows, [['$x "\n-part(A, B, C)']]);
  assert.deepEqual(snapshot.results.low.rows, [{ sku: "bolt" }, { sku: "washer" }]);
  assert.deepEqual(snapshot.results.nut.rows, [["nut", 9, null]]);
  assert.deepEqual(await rowsOf(graph, iql('?note(T), T != "$a", T = $b // $c', { b: "" })), []);
  assert.throws(() => iql("?note($a)"), CompileError);
  await assert.rejects(graph.execute(".kg use default"), CompileError);
});

test("failures are raised with their codes and places", async ({ graph, warnings }) => {
  await stock(graph);
  const parse = await graph.execute("+a(1)\n?a(X").catch((error) => error);
  has(parse, { name: "QueryError", code: "validation", program: "+a(1)\n?a(X" });
  has(parse.validationErrors[0], { line: 2, statementIndex: 1 });
  const failed = await graph.execute('+a(1)\n+part("x", "y", null)').catch((error) => error);
  has(failed, { name: "StatementFailedError", code: "validation" });
  assert.equal(failed.errors[0].index, 1);
  assert.deepEqual(await rowsOf(graph, "?a(X)"), []);
  assert.equal((await graph.query("?prat(A, B, C)")).warnings[0], warnings.at(-1));
  assert.match(warnings.at(-1), /prat/);
});

test("what-if gives the rows that would move, and changes nothing", async ({ graph }) => {
  await stock(graph);
  await graph.execute(".strict on");
  const writes = transaction().insert(Part, [
    { sku: "bolt", count: 50 },
    { sku: "pin", count: 1 },
  ]);
  const trial = await graph.whatIf(writes, Low);
  has(trial, { inserted: [{ sku: "pin" }], retracted: [{ sku: "bolt" }] });
  assert.deepEqual(await rowsOf(graph, Part), PARTS);

  const moves = transaction()
    .delete(Supplier.match({ sku: "bolt" }))
    .insert(Supplier, { sku: "nut", firm: "nova" });
  const firms = Supplier.match({ firm }).where(firm.ne("none")).select({ firm });
  has(await graph.whatIf(moves, firms), { inserted: [{ firm: "nova" }], retracted: [{ firm: "zenith" }] });
  const supplied = Part.match({ sku, note: null }).where(Supplier.match({ sku, firm }));
  has(await graph.whatIf(moves, supplied), { inserted: [], retracted: [PARTS[0]], revision: trial.revision });
  has(await graph.whatIf(moves, supplied.orderBy(sku).limit(1)), { inserted: [PARTS[1]], retracted: [PARTS[0]] });
  await assert.rejects(graph.whatIf(moves, supplied.orderBy(firm)), CompileError);
  has(await graph.commit(writes, { expectRevision: trial.revision }), { inserted: 2, deleted: 1 });
});

test("why and whyNot explain", async ({ graph }) => {
  await stock(graph);
  const [proof] = await graph.why(Low.match({ sku: "bolt" }));
  const root = proof.nodes[proof.roots[0]];
  has(root, { kind: "rule", conclusion: { pred: "low", args: ["bolt"] } });
  assert.deepEqual(proof.nodes[root.children[0]].conclusion.args, ["bolt", 4, null]);
  const { text, proof: blocked } = await graph.whyNot(Low.match({ sku: "nut" }));
  assert.match(text, /9/);
  assert.ok(Object.values(blocked.nodes).some((node) => node.why_not?.rule_name === "low"));
});

test("proofs that come in chunks are joined", async ({ graph }) => {
  const pad = '"é😀'.repeat(8000);
  await graph.execute(`+n[${[...Array(40).keys()].join(", ")}]\n+pad($pad, 1.0)\n+m(X) <- n(X), pad(_, _)`, { pad });
  const { proofs } = await graph.execute(".why ?m(X)");
  assert.equal(proofs.length, 40);
  assert.ok(proofs.every(({ nodes }) => Object.values(nodes).some((node) => node.conclusion.args[0] === pad)));
});

test("a search is ranked on the server, with an index or without", async ({ graph }) => {
  const Doc = relation("doc", { id: "int", shelf: "string", at: "vector(2)" });
  await graph.define(Doc);
  const places = [
    [1, 0],
    [1, 1],
    [0, 1],
    [-1, 0],
  ];
  await graph.insert(
    Doc,
    places.map((at, id) => ({ id, shelf: id % 2 ? "odd" : "even", at })),
  );
  const ids = async (among, options) => (await graph.search(among, [0, 2], options)).map(({ row }) => row.id);
  const best = { row: { id: 2, shelf: "even", at: [0, 1] }, distance: 1 };
  assert.deepEqual(await graph.search(Doc, new Float32Array([0, 2]), { k: 1, metric: "l2" }), [best]);
  for (const metric of ["cosine", "l1"]) assert.deepEqual(await ids(Doc, { k: 2, metric }), [2, 1]);
  has((await graph.search(Doc, [1, 2], { metric: "dot" }))[0], { distance: -3 });
  assert.deepEqual(await ids(Doc.match({ shelf: "odd" })), [1, 3]);
  assert.deepEqual(await ids(Doc, { radius: 0.5 }), [2, 1]);

  await graph.createIndex("near", Doc, "at", { metric: "l2", m: 8, efSearch: 20 });
  await graph.rebuildIndex("near");
  assert.deepEqual(await graph.indexes(), [{ name: "near", relation: "doc", column: "at", metric: "l2", vectors: 4 }]);
  assert.deepEqual(await graph.search(Doc, [0, 2], { index: "near", k: 1 }), [best]);
  await graph.dropIndex("near");
  assert.deepEqual(await graph.indexes(), []);
});

test("what the builders write passes the server's checks on nullable columns", async ({ graph, warnings }) => {
  await stock(graph);
  const { note } = variables({ note: "string?" });
  const every = Part.match({ sku, count: n, note });
  assert.deepEqual(await skus(graph, every.orderBy(note.desc(), sku)), ["washer", "bolt", "nut"]);
  const halves = every.where(twice.eq(n.div(2)), sku.eq("nut")).select({ twice });
  assert.deepEqual(await rowsOf(graph, halves), [{ twice: 4 }]);
  has(await graph.update({ delete: [every], insert: [Part.match({ sku, count: n.plus(1), note })] }), { deleted: 3 });
  has(await graph.delete(every), { deleted: 3 });
  assert.deepEqual(warnings, []);
});

test("a call can ask for its timings in full", async ({ graph }) => {
  await graph.execute("+e(1, 2)\n+r(X, Y) <- e(X, Y)\n+r(X, Z) <- r(X, Y), e(Y, Z)");
  const { timings } = await graph.query("?r(X, Y)", { timings: true });
  assert.ok(timings.queueUs <= timings.totalUs && timings.rules.some(({ relation }) => relation === "r"));
  assert.equal((await graph.query("?r(X, Y)")).timings.queueUs, undefined);
});
