// Choices, lists, optional rows and aggregates in the builders; decimals; and relations that gain a column.
import assert from "node:assert/strict";

import {
  and,
  call,
  collect,
  compareValues,
  count,
  Decimal,
  decimal,
  ifElse,
  iql,
  median,
  not,
  optional,
  or,
  percentile,
  relation,
  rowOf,
  rule,
  sum,
  transaction,
  variables,
} from "entaildb";

import { has, next, test } from "./kit.js";
import { Low, Part, PARTS, stock, Supplier } from "./shop.js";

const { sku, n, note, firm, amount } = variables({
  sku: "string",
  n: "int",
  note: "string?",
  firm: "string?",
  amount: "decimal",
});
const every = Part.match({ sku, count: n, note });
const rowsOf = async (graph, query) => (await graph.query(query)).rows;

test("or, in, ifElse and rows narrow a query and a rule", async ({ graph, warnings }) => {
  await stock(graph);
  for (const [condition, expected] of [
    [or(n.lt(3), and(Supplier.match({ sku }), n.gt(5))), "nut washer"],
    [sku.in(["nut", 'x") or ("']), "nut"],
    [n.notIn([4, 2n ** 60n]), "nut washer"],
    [n.in([]), ""],
    [note.in([null, sku]), "bolt nut"],
    [sku.in(call("json_get", '{"a": ["bolt"]}', "a")), "bolt"],
    [iql`Sku in ${["bolt", "washer"]}`, "bolt washer"],
    [rowOf(note, sku).gt([null, "bolt"]), "nut washer"],
    [ifElse(or(n.gt(5), note.ne(null)), "yes", "no").eq("yes"), "nut washer"],
  ]) {
    await graph.define(rule(Low.match({ sku }), every, condition));
    for (const query of [every.where(condition), Low.match({ sku })])
      assert.equal((await rowsOf(graph, query.orderBy(sku))).map((row) => row.sku).join(" "), expected);
  }
  has(await graph.execute("?part{sku: S}, S in $some", { some: ["nut", null] }), { rows: [["nut"]] });
  await assert.rejects(graph.delete(every.where(or(n.lt(3), Supplier.match({ sku: firm })))), /never mentions/);
  assert.deepEqual(warnings, []);
});

test("a query aggregates and computes, and can be watched in order", async ({ graph }) => {
  await stock(graph);
  const spread = every.select({ mid: median(n), top: percentile(99, n), all: collect(n), parts: count() });
  assert.deepEqual(await rowsOf(graph, spread), [{ mid: 4, top: 9, all: "[2,4,9]", parts: 3 }]);
  assert.deepEqual(await rowsOf(graph, every.where(n.eq(4)).select({ half: n.dividedBy(2) })), [{ half: 2 }]);
  const firms = count(firm);
  const supplied = every.where(optional(Supplier.match({ sku, firm }))).select({ sku, firms });
  for (const query of [
    supplied.orderBy(firms.desc(), sku).limit(3),
    "?(percentile<50, N>:desc, S) <- part{sku: S, count: N}",
    "?part{sku: S, count: N:desc}",
  ]) {
    const live = graph.subscribe(query);
    await next(live);
    await graph.insert(Part, { sku: "axle", count: 7 });
    await next(live);
    assert.deepEqual(live.rows, await rowsOf(graph, query));
    await live.close();
    await graph.delete(Part.match({ sku: "axle" }));
  }
  assert.deepEqual((await rowsOf(graph, supplied.orderBy(firms)))[0], { sku: "washer", firms: 0 });
  const [proof] = await graph.why(every.where(Supplier.match({ sku, firm })).orderBy(sku));
  assert.deepEqual(proof.nodes[proof.roots[0]].conclusion, { pred: "part", args: ["bolt", 4, null] });
});

test("a declaration works when another program adds a column, and keeps its values", async ({
  graph,
  open,
  server,
}) => {
  await stock(graph);
  const other = (await open(server.url, { graph: graph.name })).graph();
  const firstRows = async (live) => (await next(live), await live.close(), live.rows);
  const sorted = every.orderBy(sku);
  let added = 0;
  for (const [use, expected] of [
    [() => rowsOf(graph, sorted), PARTS],
    [() => rowsOf(graph, Supplier.match({ sku }).where(not(Part.match({ sku })))), []],
    [async () => (await graph.read({ sorted })).results.sorted.rows, PARTS],
    [() => firstRows(graph.subscribe(sorted)), PARTS],
    [() => firstRows(graph.subscribeGroup({ sorted })), { sorted: PARTS }],
    [async () => (await graph.whatIf(transaction().delete(Part, PARTS[0]), Part)).retracted, [PARTS[0]]],
    [async () => (await graph.claim(Part, { sku: "nut", count: 0 })).holder, PARTS[1]],
    [async () => (await graph.define(Part, rule(Low.match({ sku }), every)), (await rowsOf(graph, Low)).length), 3],
    [
      async () =>
        (
          await graph.insert(Part, [
            { sku: "bolt", count: 1 },
            { sku: "pin", count: 1 },
          ])
        ).inserted,
      2,
    ],
    [
      async () =>
        (await graph.update({ delete: [Part.match({ sku: "nut" })], insert: [Part.match({ sku: "cog", count: 1 })] }))
          .inserted,
      1,
    ],
    [async () => (await graph.delete(Part, PARTS[2])).deleted, 1],
  ]) {
    await other.execute(`.rel alter part add x${added++}: int? = 7`);
    assert.deepEqual(await use(), expected);
  }
  assert.deepEqual(await rowsOf(graph, "?part{sku: S:asc, x0: X}"), [
    ["bolt", 7],
    ["cog", 7],
    ["pin", null],
  ]);
  await assert.rejects(graph.insert(Part, PARTS, { replace: true }), /lacks the column x0/);
  await assert.rejects(graph.query(relation("part", { a: "string" })), { code: "validation" });

  const news = graph.notifications();
  await next(news);
  await other.execute(".rel alter part drop x0");
  has(await next(news), { type: "schema_change", name: "part", operation: "altered" });
  await news.close();
  assert.equal((await rowsOf(graph, Part)).length, 3);
});

const Entry = relation("entry", { id: "int", amount: "decimal?", rate: "float" }, { key: "id" });
const TEXTS = ["10.10", "5", "-0.30", "0.00", "9".repeat(38), `-${"9".repeat(19)}`, `0.${"0".repeat(37)}1`];
const ENTRIES = TEXTS.map((text, id) => ({ id, amount: decimal(text), rate: 1 }));
const byId = (rows) => [...rows].sort((a, b) => a.id - b.id);

test("a decimal keeps every digit", async ({ graph }) => {
  await assert.rejects(graph.insert("entry", [[decimal("1.5")]]), /not declared decimal/);
  await graph.define(Entry);
  for (const bad of [0.1, "1e3", "", "1".repeat(39)])
    await assert.rejects(graph.insert(Entry, { id: 0, amount: bad, rate: 1 }), /CompileError: entry.amount/);
  assert.deepEqual(byId((await graph.whatIf(transaction().insert(Entry, ENTRIES), Entry)).inserted), ENTRIES);
  const sorted = Entry.match({ amount }).orderBy(amount);
  const [one, group] = [graph.subscribe(sorted), graph.subscribeGroup({ all: Entry })];
  await Promise.all([next(one), next(group)]);
  await graph.insert(Entry, ENTRIES, { replace: true });
  assert.deepEqual(byId((await next(one)).inserted), ENTRIES);
  assert.deepEqual(byId((await next(group)).members.all.inserted), ENTRIES);
  assert.deepEqual(one.rows, await rowsOf(graph, sorted));
  assert.deepEqual(byId((await graph.read({ Entry })).results.Entry.rows), ENTRIES);

  const some = Entry.match({ id: n, amount }).where(amount.in([decimal("10.1"), 5]));
  assert.deepEqual(await rowsOf(graph, some.select({ total: sum(amount) })), [{ total: decimal("15.10") }]);
  const tenth = some.where(n.eq(1)).select({ tenth: n.times(decimal("0.10")) });
  assert.deepEqual(await rowsOf(graph, tenth), [{ tenth: decimal("0.10") }]);
  const joined = Entry.match({ id: n, amount: "10.1" }).where(iql`entry(N, _, Rate)`);
  assert.deepEqual(await rowsOf(graph, joined), [ENTRIES[0]]);
  const proved = (
    await graph.why(
      Entry.match({ id: n })
        .where(n.in([0, 4]))
        .orderBy(n),
    )
  ).map(({ nodes, roots }) => nodes[roots[0]].conclusion.args[1]);
  assert.deepEqual(proved, [ENTRIES[0].amount, ENTRIES[4].amount]);
  assert.equal((await graph.delete(Entry, ENTRIES)).deleted, ENTRIES.length);
  assert.equal(compareValues(decimal("9.5"), decimal("10")), -1);
  assert.throws(() => decimal("9.5") < decimal("10"), TypeError);
});

test("decimals that come in chunks", async ({ graph }) => {
  const many = Array.from({ length: 30_000 }, (_, id) => ({ id, amount: `${id}.${"1".repeat(25)}0`, rate: 0.5 }));
  const check = (rows) =>
    assert.ok(
      rows.length === many.length &&
        rows.every((row) => row.amount instanceof Decimal && row.amount.text === many[row.id].amount),
    );
  await graph.define(Entry);
  const live = graph.subscribe(Entry);
  await next(live);
  await graph.insert(Entry, many);
  check((await next(live)).inserted);
  check(await rowsOf(graph, Entry));
  check((await graph.read({ n: Entry.match().select({ n: count() }), Entry })).results.Entry.rows);
});
