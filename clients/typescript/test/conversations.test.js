// Plays clients/conversations.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";

import { has, plainTest } from "./kit.js";
import { Mocks } from "./mock.js";

const CASES = new URL("../../conversations/cases/", import.meta.url);
const bigInts = (_, value) => (typeof value?.int === "string" ? BigInt(value.int) : value);
const settled = (promise) =>
  promise.then(
    (value) => ({ value }),
    (error) => ({ error }),
  );

function describeError(error) {
  return {
    error: error.name,
    code: error.code,
    may_have_committed: error.mayHaveCommitted,
    places: error.validationErrors?.map(({ line, column }) => [line, column]),
    indexes: error.errors?.map(({ index }) => index),
    rows: error.result?.rows,
  };
}

async function play(steps, mocks, graph) {
  const calls = {};
  const requests = {};
  const success = async (name) => {
    const { value, error } = await calls[name].outcome;
    assert.ifError(error);
    return value;
  };
  const actions = {
    execute({ execute, as, timeout_ms: timeoutMs }) {
      calls[as] = { outcome: settled(graph.execute(execute, {}, { timeoutMs })) };
    },
    subscribe({ subscribe, as }) {
      const changes = typeof subscribe === "string" ? graph.subscribe(subscribe) : graph.subscribeGroup(subscribe);
      calls[as] = { changes, outcome: settled(changes.next()) };
    },
    async expect({ expect, as, server = 0 }) {
      requests[as] = await mocks.nextRequest();
      has(requests[as].frame, expect);
      assert.equal(requests[as].server, server);
    },
    send: ({ send, to }) => mocks.send(requests[to], ...send),
    close: ({ close }) => requests[close].socket.close(),
    cancelled: ({ cancelled }) => mocks.until(() => mocks.cancelled.has(requests[cancelled].frame.id)),
    upgrade: ({ upgrade, server }) => (mocks.servers[server].status = upgrade),
    refused: ({ refused }) => mocks.until(() => mocks.servers[refused].refusals > 0),
    async returns({ returns, of }) {
      const result = await success(of);
      has({ ...result, total_count: result.totalCount, execution_time_ms: result.executionTimeMs }, returns);
    },
    async yields({ yields, of }) {
      const change = (await success(of)).value;
      has({ ...change, reason: change.reason ?? null }, yields);
      assert.equal(change.verified, change.reason === undefined);
      calls[of].outcome = settled(calls[of].changes.next());
    },
    async raises({ raises, of }) {
      has(describeError((await calls[of].outcome).error ?? {}), raises);
    },
  };
  for (const step of steps) await actions[Object.keys(step)[0]](step);
  assert.deepEqual(
    mocks.requests.map(({ frame }) => frame),
    [],
  );
}

for (const file of readdirSync(CASES)) {
  for (const { name, servers = [101], steps } of JSON.parse(readFileSync(new URL(file, CASES), "utf8"), bigInts)) {
    plainTest(name, async ({ open, defer }) => {
      const mocks = new Mocks();
      defer(() => mocks.close());
      const client = await open(await Promise.all(servers.map((status) => mocks.add(status))));
      await play(steps, mocks, client.graph());
    });
  }
}
