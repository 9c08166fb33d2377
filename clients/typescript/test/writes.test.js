import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";

import { CompileError, iql, not, PreconditionFailedError, relation, transaction, variables } from "entaildb";

import { has, next, scratchDirectory, test } from "./kit.js";
import { Low, Part, PARTS, stock, Supplier } from "./shop.js";

const { sku, n } = variables({ sku: "string", n: "int" });
const Lease = relation("lease", { job: "int", worker: "string", until: "timestamp" }, { key: "job", expires: "until" });

test("writes count what really changed", async ({ graph }) => {
  await stock(graph);
  has(await graph.insert(Part, [PARTS[0], { sku: "nut", count: 1 }]), { inserted: 1, deleted: 1 });
  has(await graph.insert(Part, []), { inserted: 0 });
  has(await graph.delete(Part, [PARTS[0], PARTS[1]]), { deleted: 1 });
  has(await graph.delete(Supplier.match({ sku }).where(not(Part.match({ sku })))), { deleted: 2 });
  const restock = { delete: [Part.match({ sku, count: n })], insert: [Part.match({ sku, count: n.plus(10) })] };
  has(await graph.update({ ...restock, where: [n.lt(2)] }), { inserted: 1, deleted: 1 });
  assert.deepEqual((await graph.query(Part)).rows, [{ sku: "nut", count: 11, note: null }, PARTS[2]]);
  has(await graph.insert(Part, [PARTS[2]], { replace: true }), { inserted: 0, deleted: 1 });
  has(await graph.insert(Part, [], { replace: true }), { deleted: 1 });
});

test("a version keeps a late row out", async ({ graph }) => {
  const Order = relation("order", { id: "int", at: "timestamp" }, { key: "id", version: "at" });
  await graph.define(Order);
  await graph.insert(Order, { id: 1, at: new Date(2000) });
  has(await graph.insert(Order, { id: 1, at: 1000 }), { inserted: 0 });
  assert.deepEqual((await graph.query(Order)).rows, [{ id: 1, at: 2000 }]);
});

test("bad rows and names are refused before anything is sent", async ({ graph }) => {
  await stock(graph);
  const refusals = [
    [{ sku: "a" }, /part.count in row 2 is missing/],
    [{ sku: "a", count: 1.5 }, /not of the type int/],
    [{ sku: "a", count: 2 ** 53 }, /pass a bigint/],
    [{ sku: "a", count: 2n ** 63n }, /64 bits/],
    [{ sku: "\ud800", count: 1 }, /surrogate/],
    [{ sku: "a", count: 1, colour: "red" }, /no column "colour"/],
  ];
  for (const [row, message] of refusals) {
    await assert.rejects(graph.insert(Part, [{ sku: "pin", count: 1 }, row]), { name: "CompileError", message });
  }
  await assert.rejects(graph.insert("free", [[NaN]]), CompileError);
  await assert.rejects(graph.insert("a(1)\n+b", [[1]]), CompileError);
  await assert.rejects(graph.execute("+free($text)", { text: "é".repeat(9 << 20) }), /16 MiB/);
  assert.throws(() => Part.match({ sku: undefined }), CompileError);
  assert.deepEqual((await graph.query(Part)).rows, PARTS);
});

test("a large insert is one transaction, and comes back in chunks", async ({ graph }) => {
  await graph.define(Part);
  const rows = Array.from({ length: 25_000 }, (_, count) => ({ sku: `s${count}`, count, note: "é".repeat(20) }));
  const spoilt = [...rows.map(Object.values), ["last", "many", null]];
  await assert.rejects(graph.insert("part", spoilt), { code: "validation", row: 25_001 });
  const parts = graph.subscribe(Part);
  has(await next(parts), { inserted: [] });
  has(await graph.insert(Part, rows), { inserted: 25_000 });
  assert.equal((await next(parts)).inserted.length, 25_000);
  assert.deepEqual((await graph.query(Part.match({ count: n }).orderBy(n))).rows, rows);
});

test("a transaction of given rows has any size, and is one change", async ({ graph }) => {
  await stock(graph);
  const parts = Array.from({ length: 60_000 }, (_, count) => ({ sku: `s${count}`, count, note: null }));
  const suppliers = parts.map(({ sku }) => ({ sku, firm: "nova" }));
  const restock = () => {
    const writes = transaction().delete(Part, PARTS).replace(Supplier, []);
    parts.forEach((part, index) => writes.insert(Part, part).insert(Supplier, suppliers[index]));
    return writes;
  };
  const supplied = graph.subscribe("?part(S, _, _), supplier(S, F)");
  const before = await next(supplied);
  const spoilt = restock().insert("supplier", [["last", 1]]);
  await assert.rejects(graph.commit(spoilt), { code: "validation", row: 60_001, message: /'supplier'.* row 60001/ });
  await assert.rejects(graph.commit(restock(), { expectRevision: 0 }), PreconditionFailedError);
  const written = await graph.commit(restock());
  has(written, { inserted: 120_000 });
  const change = await next(supplied);
  assert.deepEqual(
    [change.revision, change.inserted.length, change.retracted.length],
    [written.revision, 60_000, before.inserted.length],
  );
  has(await graph.delete(Part, parts.slice(1)), { deleted: 59_999 });
  assert.deepEqual((await graph.query(Part)).rows, [parts[0]]);
});

test("a transaction of too many parts is refused before it is sent", async ({ graph }) => {
  const writes = transaction();
  for (let turn = 0; turn <= 50_000; turn++) writes.insert("r", [[turn]]).delete("r", [[turn - 1]]);
  await assert.rejects(graph.commit(writes), { name: "CompileError", message: /100002/ });
});

test("a replace goes only with given rows", async ({ graph }) => {
  await stock(graph);
  const swap = () => transaction().insert(Part, { sku: "pin", count: 1 }).replace(Part, PARTS[0]);
  await assert.rejects(graph.commit(swap().when(Low.match({ sku: "washer" }))), CompileError);
  await assert.rejects(graph.whatIf(swap(), Part), CompileError);
  await graph.commit(swap());
  assert.deepEqual((await graph.query(Part)).rows, [PARTS[0]]);
});

test("a transaction applies whole, and only if its guard holds", async ({ graph }) => {
  await stock(graph);
  await graph.execute(".strict on");
  const order = () => transaction().insert(Supplier, { sku: "washer", firm: "nova" }).delete(Part, PARTS[1]);
  const falsehoods = [Low.match({ sku: "nut" }), not(Low.match({ sku: "bolt" })), iql`part(_, N, _), N > ${9}`];
  for (const guard of falsehoods) await assert.rejects(graph.commit(order().when(guard)), PreconditionFailedError);
  await assert.rejects(graph.commit(order().execute("+part(1, 1, 1)")), { name: "StatementFailedError" });
  const written = await graph.commit(
    order().when(Low.match({ sku: "washer" }), not(Supplier.match({ sku: "washer" }))),
  );
  has(written, { inserted: 1, deleted: 1 });
  assert.deepEqual(
    (await graph.relations()).map(({ name }) => name),
    ["part", "supplier"],
  );
});

test("of racing guarded writes, as many commit as the guard allows", async ({ graph, server, open }) => {
  await stock(graph);
  const take = transaction()
    .when(Part.match({ sku: "bolt", count: n }), n.gt(0))
    .update({
      insert: [Part.match({ sku: "bolt", count: n.minus(1) })],
      where: [Part.match({ sku: "bolt", count: n })],
    });
  const racers = await Promise.all(Array.from({ length: 8 }, () => open(server.url, { graph: graph.name })));
  const outcomes = await Promise.allSettled(racers.map((racer) => racer.graph().commit(take)));
  const refusals = outcomes.flatMap(({ reason }) => reason?.code ?? []);
  assert.deepEqual(refusals, Array(4).fill("precondition_failed"));
  has((await graph.query(Part)).rows[0], { sku: "bolt", count: 0 });
});

test("a guard gets through a steady stream of writes to its relation", async (tools) => {
  const { graph, client, server, open, warnings } = tools;
  await stock(graph);
  await graph.execute(".strict on");
  const apiKey = await client.createKey("steady", { graph: graph.name, role: "writer" });
  const writer = (await open(server.url, { apiKey, graph: graph.name })).graph();
  const rival = (await open(server.url, { graph: graph.name })).graph();
  let racing = true;
  const race = (async () => {
    for (let count = 100; racing; count++) await rival.insert(Part, { sku: "nut", count });
  })();
  const order = (firm) =>
    transaction()
      .when(Low.match({ sku: "bolt" }))
      .insert(Supplier, { sku: "bolt", firm });
  for (let number = 0; number < 10; number++)
    has(await writer.commit(order(`firm ${number}`)), { inserted: 1, deleted: 0, warnings: [] });
  racing = false;
  await race;
  await rival.delete(Part.match({ sku: "bolt" }));
  await assert.rejects(writer.commit(order("late")), PreconditionFailedError);
  assert.deepEqual((await graph.query(Supplier.match({ firm: "late" }))).rows, []);
  assert.deepEqual(warnings, []);
});

test("a guard may deny a relation that does not exist yet", async ({ graph }) => {
  const once = transaction().when(not(Low.match())).insert(Low, { sku: "first" });
  has(await graph.commit(once), { inserted: 1 });
  await assert.rejects(graph.commit(once), PreconditionFailedError);
});

test("expectRevision looks only at its scope", async ({ graph }) => {
  await stock(graph);
  const { revision: expectRevision } = await graph.read({ Part });
  await graph.insert(Supplier, { sku: "nut", firm: "nova" });
  const pin = { sku: "pin", count: 1 };
  await assert.rejects(graph.insert(Part, pin, { expectRevision }), PreconditionFailedError);
  await assert.rejects(graph.insert(Part, pin, { expectRevision, replace: true }), PreconditionFailedError);
  await assert.rejects(graph.insert(Part, pin, { expectRevision: NaN }), CompileError);
  await assert.rejects(graph.insert(Part, pin, { expectRelations: [Low] }), { code: "invalid_request" });
  const guarded = transaction().when(Low.match()).insert(Part, pin);
  await assert.rejects(graph.commit(guarded, { expectRevision }), PreconditionFailedError);
  has(await graph.insert(Part, pin, { expectRevision, expectRelations: [Low] }), { inserted: 1 });
});

test("of racing claims one wins, and all see the holder", async ({ graph, server, open }) => {
  await graph.define(Lease);
  const racers = await Promise.all(Array.from({ length: 8 }, () => open(server.url, { graph: graph.name })));
  for (let job = 0; job < 20; job++) {
    const claims = await Promise.all(
      racers.map((racer, index) => racer.graph().claim(Lease, { job, worker: `w${index}` }, { leaseMs: 600_000 })),
    );
    assert.equal(claims.filter(({ won }) => won).length, 1);
    for (const { holder } of claims) assert.equal(holder.worker, `w${claims.findIndex(({ won }) => won)}`);
  }
});

test("a lease is renewed by its holder alone, and runs out", async ({ graph }) => {
  await stock(graph);
  await graph.define(Lease);
  const [ann, ben] = ["ann", "ben"].map((worker) => ({ job: 1, worker }));
  const leaseMs = 600_000;
  has(await graph.claim(Lease, ann, { leaseMs, when: [Low.match({ sku: "nut" })] }), { won: false, holder: null });
  has(await graph.claim(Lease, ann, { leaseMs }), { won: true });
  assert.equal(await graph.renew(Lease, ben, leaseMs), false);
  assert.equal(await graph.renew(Lease, ann, 2 * leaseMs), true);
  const leases = graph.subscribe(Lease);
  await next(leases);
  await graph.renew(Lease, ann, 20);
  while (leases.rows.length > 0) await next(leases);
  assert.equal(await graph.renew(Lease, ann, leaseMs), false);
  has(await graph.claim(Lease, ben, { leaseMs }), { won: true });
});

test("a file loads as people save it", async ({ graph }) => {
  const path = join(scratchDirectory(), "facts.iql");
  const text = (id) => `// café\r\n+city(${id}, "Zürich")\r\n+named(C) <-\r\n  city(_, C)\r\n`;
  const files = [
    text(0),
    `\ufeff${text(1)}`,
    Buffer.from(`\ufeff${text(2)}`, "utf16le"),
    Buffer.from(`\ufeff${text(3)}`, "utf16le").swap16(),
  ];
  for (const bytes of files) {
    writeFileSync(path, bytes);
    has(await graph.load(path), { inserted: 1 });
  }
  has(await graph.load(new Blob([text(4)])), { inserted: 1 });
  assert.deepEqual((await graph.query("?named(C)")).rows, [["Zürich"]]);
  writeFileSync(path, Buffer.from(text(5), "latin1"));
  await assert.rejects(graph.load(path), /facts.iql is not valid utf-8/);
});
