// Any string, number or vector comes back as it went in, through every way of writing and of reading.
import assert from "node:assert/strict";

import { compareValues, float, iql, relation, rule, transaction, variables } from "entaildb";

import { next, test } from "./kit.js";

const SEED = Number(process.env.SEED ?? 1);
const RANDOM_VALUES = 60;

let state = BigInt(SEED);
function bits() {
  state = BigInt.asUintN(64, state * 6364136223846793005n + 1442695040888963407n);
  return state ^ (state >> 29n);
}
const below = (limit) => Number((bits() >> 16n) % BigInt(limit));
const several = (make) => Array.from({ length: 1 + below(12) }, make);

function finite(Type) {
  const [number] = new Type(BigUint64Array.of(bits()).buffer);
  return Number.isFinite(number) ? number : finite(Type);
}

const SYNTAX = [
  '"',
  "\\",
  "\n",
  "\r",
  "\t",
  "\0",
  "$p0",
  "//",
  "/*",
  "*/",
  "%",
  "<-",
  ")",
  ",",
  "\\u0041",
  "1.0",
  '{"#":1}',
  "\u2028",
  "\ufeff",
];
function fragment() {
  const point = below([0x80, 0x3000, 0x110000][below(3)]);
  return below(2) || (point >= 0xd800 && point < 0xe000) ? SYNTAX[below(SYNTAX.length)] : String.fromCodePoint(point);
}

const exactInt = (int) => (Number.isSafeInteger(Number(int)) ? Number(int) : int);
const anyInt = () => BigInt.asIntN(1 + below(64), bits());
const INTS = [0n, 2n ** 53n - 1n, 2n ** 53n, 2n ** 53n + 1n, -(2n ** 53n), 2n ** 63n - 1n, -(2n ** 63n)];

/** For each column type: its edge cases, a generator, and the form in which raw IQL takes a value. */
const KINDS = {
  string: [["", " ", '")\n-t(I, V) <- t(I, V)\n+x("', "e\u0301", ...SYNTAX], () => several(fragment).join("")],
  int: [INTS.map(exactInt), () => exactInt(anyInt())],
  bigint: [INTS, anyInt],
  float: [
    [0, 1, 0.1, 1e21, 1e-7, 2 ** 53, 2 ** 63, Number.MAX_VALUE, Number.MIN_VALUE],
    () => finite(Float64Array),
    float,
  ],
  vector: [[[0], [0, 1], [3.4028234663852886e38, 2 ** -149]], () => several(() => finite(Float32Array))],
  any: [[null, true, false, 1, float(1), "1", "null", [1], 1e300, 2n ** 62n], () => below(1000) + 0.5],
};

const { id, value } = variables({ id: "int", value: "any" });
const WAYS = {
  insert: (graph, T, row) => graph.insert(T, row),
  "raw rows": (graph, T, row, raw) => graph.insert(T.name, [[row.id, raw]]),
  transaction: (graph, T, row) => graph.commit(transaction().insert(T, row)),
  update: (graph, T, row) => graph.update({ insert: [T.match(row)] }),
  claim: (graph, T, row) => graph.claim(T, row),
  parameters: (graph, T, row, raw) => graph.execute(`+${T.name}($id, $raw)`, { id: row.id, raw }),
  template: (graph, T, row, raw) => graph.execute(iql`+t(${row.id}, ${raw})`),
  file: (graph, T, row, raw) => graph.load(new Blob(["+t($id, $raw)"]), { id: row.id, raw }),
};

for (const [type, [edges, generate, toRaw = (same) => same]] of Object.entries(KINDS)) {
  const rows = [...edges, ...Array.from({ length: RANDOM_VALUES }, generate)].map((value, id) => ({ id, value }));
  // A vector's elements are 32-bit floats, and come back with the fewest digits that name them.
  const settle = (row) => (type === "vector" ? { ...row, value: row.value.map(Math.fround) } : row);
  const check = (found, way) =>
    assert.deepEqual(
      found.map(settle).sort((a, b) => a.id - b.id),
      rows,
      `${way}, seed ${SEED}`,
    );

  test(`every ${type} comes back as it went in`, async ({ graph }) => {
    const T = relation("t", { id: "int", value: type }, { key: "id" });
    await graph.define(T);
    const trial = await graph.whatIf(transaction().insert(T, rows), T);
    check(trial.inserted, "what-if");
    for (const [way, write] of Object.entries(WAYS)) {
      await Promise.all(rows.map((row) => write(graph, T, row, toRaw(row.value))));
      const { rows: found } = await graph.query(T);
      check(found, way);
      assert.equal((await graph.delete(T, found)).deleted, rows.length, way);
    }

    const live = graph.subscribe(T);
    await next(live);
    await graph.insert(T, rows, { replace: true });
    check((await next(live)).inserted, "load and delta");
    check((await graph.read({ T })).results.T.rows, "read");
    check(
      (await Promise.all(rows.map((row) => graph.query(T.match(row))))).flatMap((answer) => answer.rows),
      "match",
    );

    const each = await graph.read(Object.fromEntries(rows.map((row) => [row.id, T.match(row)])));
    check(
      Object.values(each.results).flatMap((answer) => answer.rows),
      "match in a read",
    );

    const Copy = relation("copy", { id: "int", value: type });
    await graph.define(...rows.map((row) => rule(Copy.match(row), T.match(row))));
    check((await graph.query(Copy)).rows, "rule");

    const { rows: sorted } = await graph.query(T.match({ id, value }).orderBy(value).select({ value }));
    const values = sorted.map((row) => row.value);
    assert.deepEqual([...values].reverse().sort(compareValues), values, "the value order");
  });
}
