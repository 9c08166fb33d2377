import assert from "node:assert/strict";

import { variables } from "entaildb";

import { has, next, test } from "./kit.js";
import { Low, Part, PARTS, stock, Supplier } from "./shop.js";

const { n, firm } = variables({ n: "int", firm: "string" });

test("a subscription gives the answer, and then its changes", async ({ graph }) => {
  await stock(graph);
  const low = graph.subscribe(Low);
  has(await next(low), { kind: "snapshot", inserted: [{ sku: "bolt" }, { sku: "washer" }], seq: 0, verified: true });
  const { revision } = await graph.insert(Part, [
    { sku: "bolt", count: 7 },
    { sku: "nut", count: 1 },
  ]);
  has(await next(low), { kind: "delta", inserted: [{ sku: "nut" }], retracted: [{ sku: "bolt" }], seq: 1, revision });
  assert.deepEqual(low.rows, [{ sku: "washer" }, { sku: "nut" }]);
});

test("a projected row leaves with the last row behind it", async ({ graph }) => {
  await stock(graph);
  const firms = graph.subscribe(Supplier.match({ firm }).select({ firm }));
  has(await next(firms), { inserted: [{ firm: "acme" }, { firm: "zenith" }] });
  await graph.delete(Supplier, { sku: "bolt", firm: "acme" });
  const { revision } = await graph.delete(Supplier, { sku: "nut", firm: "acme" });
  has(await next(firms), { inserted: [], retracted: [{ firm: "acme" }], revision });
});

test("a window stays in the order of its query", async ({ graph }) => {
  await stock(graph);
  for (const query of [Part.match({ count: n }).orderBy(n.desc()).limit(2), "?part(S, N:desc, _), limit(2)"]) {
    const top = graph.subscribe(query);
    await next(top);
    for (const step of [10, 30, 20]) {
      await graph.insert(Part, { sku: `p${step}`, count: step + (typeof query === "string" ? 100 : 0) });
      await next(top);
      assert.deepEqual(top.rows, (await graph.query(query)).rows);
    }
  }
});

test("a group moves as one", async ({ graph }) => {
  await stock(graph);
  const group = graph.subscribeGroup({ low: Low, nut: Part.match({ sku: "nut" }), firms: Supplier });
  await next(group);
  await graph.insert(Part, { sku: "nut", count: 0 });
  assert.deepEqual((await next(group)).members, {
    low: { inserted: [{ sku: "nut" }], retracted: [] },
    nut: { inserted: [{ sku: "nut", count: 0, note: null }], retracted: [PARTS[1]] },
    firms: { inserted: [], retracted: [] },
  });
  assert.equal(group.rows.low.length, 3);
});

test("leaving the loop unsubscribes, and closing wakes a reader", async ({ graph, client }) => {
  await stock(graph);
  // A connection may have 64 at once.
  for (let round = 0; round < 70; round++) for await (const { kind } of graph.subscribe(Low)) if (kind) break;
  for (const stop of [(low) => low.close(), () => client.close()]) {
    const low = graph.subscribe(Low);
    await next(low);
    const waiting = low.next();
    await stop(low);
    has(await waiting, { done: true });
  }
});

test("a reader that falls far behind gets one difference", async ({ graph }) => {
  const [idle, keen] = [graph.subscribe("?tick(N)"), graph.subscribe("?tick(N)")];
  await graph.insert("tick", [[-1]]);
  await Promise.all([next(idle), next(keen)]);
  for (let tick = 0; tick < 1100; tick++) await Promise.all([graph.insert("tick", [[tick]]), next(keen)]);
  has(await next(idle), { kind: "unverified", reason: "slow_consumer", verified: false });
  const { kind, inserted } = await next(idle);
  assert.deepEqual([kind, inserted.length], ["resync", 1100]);
});

test("a graph that is dropped ends its subscriptions, and stays dropped", async ({ graph, client, server, open }) => {
  await stock(graph);
  const low = graph.subscribe(Low);
  await next(low);
  await (await open(server.url)).dropGraph(graph.name);
  has(await next(low), { kind: "unverified" });
  await assert.rejects(low.next(), { name: "AuthenticationError", code: "not_found" });
  assert.equal((await client.graphs()).includes(graph.name), false);
});

test("notifications tell of the relations that are asked for", async ({ graph }) => {
  await stock(graph);
  const heard = graph.notifications({ relations: [Part] });
  has(await next(heard), { type: "listening" });
  await graph.delete(Supplier.match());
  await graph.delete(Part.match());
  has(await next(heard), { name: "part", operation: "delete", count: 3, sessionId: graph.session.sessionId });
});
