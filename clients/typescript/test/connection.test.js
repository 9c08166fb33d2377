import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import { CancelledError, CompileError, DeadlineExceededError, PreconditionFailedError } from "entaildb";

import { has, next, plainTest, Server, test } from "./kit.js";
import { Mocks } from "./mock.js";
import { Low, Part, stock } from "./shop.js";

const ENDLESS = "n(0)\nn(Y) <- n(X), Y = X + 1\n?n(X)";

for (const signal of ["SIGTERM", "SIGKILL"]) {
  plainTest(`calls and subscriptions go on after ${signal} and a restart`, async ({ open }) => {
    const server = await new Server().start();
    const events = [];
    const graph = (await open(server.url, { onEvent: ({ type }) => events.push(type) })).graph();
    await stock(graph);
    const [low, group] = [graph.subscribe(Low), graph.subscribeGroup({ low: Low })];
    const [{ revision }] = await Promise.all([next(low), next(group)]);
    const { epoch } = graph.session;

    await server.stop(signal);
    for (const live of [low, group]) has(await next(live), { kind: "unverified", reason: "connection_lost" });
    const waiting = graph.insert(Part, [
      { sku: "bolt", count: 50 },
      { sku: "pin", count: 1 },
    ]);
    await server.start();
    has(await waiting, { inserted: 2 });
    const difference = { inserted: [{ sku: "pin" }], retracted: [{ sku: "bolt" }] };
    has(await next(low), { kind: "resync", verified: true, ...difference });
    has(await next(group), { kind: "resync", members: { low: difference } });
    assert.deepEqual(events, ["disconnected", "reconnected", "session_reset"]);

    const stale = { expectRevision: revision, expectEpoch: epoch, expectRelations: ["supplier"] };
    await assert.rejects(graph.delete(Part.match(), stale), PreconditionFailedError);
    await graph.delete(Part.match({ sku: "pin" }));
    has(await next(low), { kind: "delta", seq: 1, retracted: [{ sku: "pin" }] });
  });
}

plainTest("a kill amid writes loses none that was acknowledged, and the held rows end right", async ({ open }) => {
  const server = await new Server().start();
  const graph = (await open(server.url)).graph();
  await graph.execute("+n(value: int)");
  const live = graph.subscribe("?n(X)");
  await next(live);
  const writes = Array.from({ length: 300 }, (_, value) => graph.insert("n", [[value]]));
  const settled = Promise.allSettled(writes);
  await writes[50];
  await server.stop("SIGKILL");
  await server.start();
  const outcomes = await settled;
  const stored = (await graph.query("?n(X)")).rows.flat();
  outcomes.forEach(({ reason }, value) => assert.ok(reason ? reason.mayHaveCommitted : stored.includes(value), reason));
  while ((await next(live)).kind !== "resync");
  assert.deepEqual(live.rows.flat().sort(), stored.sort());
});

plainTest("notifications tell of a gap after a restart", async ({ open }) => {
  const server = await new Server().start();
  const graph = (await open(server.url)).graph();
  const heard = graph.notifications();
  await next(heard);
  await graph.insert("a", [[1]]);
  has(await next(heard), { name: "a" });
  await server.stop();
  await server.start();
  has(await next(heard), { type: "gap" });
});

plainTest("reconnecting gives up, and a later call tries again", async ({ open }) => {
  const server = await new Server().start();
  const graph = (await open(server.url, { reconnect: { tries: 2, firstMs: 1 } })).graph();
  await stock(graph);
  const low = graph.subscribe(Low);
  await next(low);
  await server.stop();
  has(await next(low), { kind: "unverified" });
  await assert.rejects(low.next(), { name: "ConnectionFailedError" });
  await server.start();
  assert.equal((await graph.query(Low)).rows.length, 2);
});

test("servers that are full or silent are passed over", async ({ server, open, defer }) => {
  const full = await new Server({ "http.rate_limit.max_ws_connections": 1 }).start();
  await open(full.url);
  await assert.rejects(open(full.url), { name: "ConnectionFailedError", message: /503/ });
  const silent = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
  defer(() => silent.close());
  await once(silent, "listening");
  const urls = `${full.url}, 127.0.0.1:${silent.address().port}, http://127.0.0.1:${server.port}`;
  const client = await open(urls, { connectTimeoutMs: 1500 });
  has(await client.status(), { health: "healthy" });
});

plainTest("a server that falls silent is left, even while calls keep coming", async ({ open, defer }) => {
  const mocks = new Mocks();
  defer(() => mocks.close());
  const graph = (await open([await mocks.add(), await mocks.add()], { keepAliveMs: 250 })).graph();
  mocks.servers[0].answersPings = false;
  const overdue = graph.query("?a(X)", { timeoutMs: 10 });
  const awaited = graph.query("?b(X)", { timeoutMs: 100_000 });
  await assert.rejects(overdue, DeadlineExceededError);
  await assert.rejects(awaited, { name: "ConnectionLostError" });
  mocks.requests = [];
  graph.query("?c(X)").catch(() => undefined);
  has(await mocks.nextRequest(), { server: 1 });
});

plainTest("a client that only listens is kept alive", async ({ open }) => {
  const server = await new Server({ "http.ws_idle_timeout_ms": 3000 }).start();
  const graph = (await open(server.url, { keepAliveMs: 1000 })).graph();
  const { sessionId } = graph.session;
  await sleep(3500);
  await graph.insert("a", [[1]]);
  has(graph.session, { sessionId });
});

test("a deadline and a signal stop a query on the server", async ({ graph }) => {
  await graph.insert("a", [[1]]);
  await assert.rejects(graph.execute(ENDLESS, {}, { timeoutMs: 50 }), DeadlineExceededError);
  await assert.rejects(graph.execute(ENDLESS, {}, { signal: AbortSignal.timeout(50) }), CancelledError);
  await assert.rejects(graph.insert("a", [[2]], { signal: AbortSignal.abort() }), CancelledError);
  assert.deepEqual((await graph.query("?a(X)")).rows, [[1]]);
});

test("a bad address or login is told at once, and a closed client stays closed", async ({ server, client, open }) => {
  await assert.rejects(open("ftp://127.0.0.1"), CompileError);
  await assert.rejects(open(server.url, { apiKey: "wrong" }), { name: "AuthenticationError" });
  await client.close();
  await assert.rejects(client.graph("other").query("?a(X)"), { name: "ConnectionFailedError", code: "closed" });
});
