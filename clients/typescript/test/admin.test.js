import assert from "node:assert/strict";

import { CompileError, not, relation, transaction } from "entaildb";

import { has, next, test } from "./kit.js";
import { Low, Part, PARTS, stock, Supplier } from "./shop.js";

const DENIED = { code: "access_denied" };

test("a graph is made on first use, and left before it is dropped", async ({ client, server, open }) => {
  await assert.rejects(client.graph("fresh", { create: false }).relations(), { code: "not_found" });
  const racers = [client, await open(server.url), await open(server.url)];
  await Promise.all(racers.map((racer, index) => racer.graph("fresh").insert("a", [[index]])));
  await assert.rejects(client.createGraph("fresh"), { code: "conflict" });
  const live = client.graph("fresh").subscribe("?a(X)");
  has(await next(live), { inserted: [[0], [1], [2]] });
  await client.dropGraph("fresh");
  has(await live.next(), { done: true });
  assert.equal((await client.graphs()).includes("fresh"), false);
  assert.deepEqual(await client.graph("fresh").relations(), []);
});

test("a request names the sources that it waits for", async ({ graph }) => {
  await stock(graph);
  const waiting = { waitFor: { app: "0/16B3748" } };
  for (const request of [
    () => graph.execute("?part(A, B, C)", {}, waiting),
    () => graph.query(Part, waiting),
    () => graph.read({ parts: Part }, waiting),
  ])
    await assert.rejects(request, { code: "not_found", message: /'app', which is no source/ });
});

test("the catalog lists and drops relations and rules", async ({ graph }) => {
  await stock(graph);
  await graph.define(relation("doc", { at: "vector(3)?", seen: "timestamp" }));
  const relations = await graph.relations();
  assert.deepEqual(
    relations.map(({ name, rows }) => [name, rows]),
    [
      ["doc", 0],
      ["part", 3],
      ["supplier", 3],
    ],
  );
  assert.deepEqual(relations[0].columns, [
    { name: "at", type: "vector(3)?" },
    { name: "seen", type: "timestamp" },
  ]);
  assert.deepEqual(await graph.rules(), [{ name: "low", clauses: 1 }]);
  assert.deepEqual(await graph.clauses(Low), ["low(Sku) <- part(Sku, N, _), N < 5"]);
  await graph.dropRule(Low);
  await graph.dropRelation(Part);
  assert.deepEqual(
    [await graph.rules(), (await graph.relations()).map(({ name }) => name)],
    [[], ["doc", "low", "supplier"]],
  );
});

test("a user may do what is granted, guards included", async ({ client, graph, server, open }) => {
  await stock(graph);
  const password = '$pa"ss //word%é';
  await client.createUser("ann", "first-password", "editor");
  await client.setPassword("ann", password);
  await client.setRole("ann", "viewer");
  assert.deepEqual((await client.users()).at(-1), { name: "ann", role: "viewer" });
  await graph.grant("ann", "decider", { relations: [Supplier] });
  assert.deepEqual(
    (await graph.grants()).find(({ user }) => user === "ann"),
    { user: "ann", role: "decider", relations: ["supplier"] },
  );

  const hers = (await open(server.url, { username: "ann", password, graph: graph.name })).graph();
  const row = { sku: "washer", firm: "nova" };
  has(
    await hers.commit(
      transaction()
        .when(not(Supplier.match(row)))
        .insert(Supplier, row),
    ),
    { inserted: 1 },
  );
  await assert.rejects(hers.delete(Part.match()), DENIED);
  await graph.revoke("ann");
  await assert.rejects(hers.query(Part), DENIED);

  const taken = await client.createUser("ann", password, "viewer").catch((error) => error);
  has(taken, { code: "conflict", program: ".user create ann" });
  await assert.rejects(client.createUser("two words", password, "viewer"), CompileError);
  await client.dropUser("ann");
  assert.deepEqual(await client.users(), [{ name: "admin", role: "admin" }]);
});

test("keys are scoped, expired and revoked", async ({ client, graph, server, open }) => {
  await stock(graph);
  const withKey = async (label, scope) => {
    const apiKey = await client.createKey(label, { graph: graph.name, ...scope });
    return (await open(server.url, { apiKey, graph: graph.name })).graph();
  };
  const writer = await withKey("writer", { role: "writer", relations: [Supplier], ttlMs: 600_000 });
  has(await writer.delete(Supplier.match({ sku: "nut" })), { deleted: 1 });
  await assert.rejects(writer.delete(Part.match()), DENIED);
  await assert.rejects(withKey("half", {}), CompileError);
  await assert.rejects(withKey("none", { role: "writer", relations: [] }), { code: "validation" });
  await client.expireKey("writer");
  has(
    (await client.keys()).find(({ label }) => label === "writer"),
    { owner: "admin", status: "expired" },
  );

  const page = await withKey("page", { reads: [Part.match({ sku: "nut" })] });
  await assert.rejects(page.query(Supplier), DENIED);
  const nut = page.subscribe(Part.match({ sku: "nut" }));
  has(await next(nut), { inserted: [PARTS[1]] });
  await client.revokeKey("page");
  has(await next(nut), { kind: "unverified" });
  await assert.rejects(nut.next(), { name: "AuthenticationError" });
});
