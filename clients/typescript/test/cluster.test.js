import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

import { API_KEY, has, next, plainTest, Server, startNats } from "./kit.js";

async function leads(node) {
  const status = `http://127.0.0.1:${node.port}/replication/status`;
  const reply = await fetch(status, { headers: { authorization: `Bearer ${API_KEY}` } });
  return reply.ok && (await reply.json()).data.role === "leader";
}

plainTest("given a cluster's URLs, the client goes on when its node is killed", async ({ open }) => {
  const config = {
    "cluster.url": await startNats(),
    "cluster.replicas": 1,
    "cluster.lease_ms": 2000,
    "cluster.allow_unsynced": true,
  };
  const [first, second] = [await new Server(config).start(), await new Server(config).start()];
  const shop = (await open([first.url, second.url])).graph("shop");
  await shop.execute("+sold(1)");
  const sold = shop.subscribe("?sold(N)");
  const { inserted } = await next(sold);
  assert.equal(inserted.length, 1);

  await first.stop("SIGKILL");
  has(await next(sold), { kind: "unverified", reason: "connection_lost" });
  has(await next(sold), { kind: "resync", inserted: [], retracted: [] });
  while (!(await leads(second))) await sleep(50);
  await shop.execute("+sold(2)");
  has(await next(sold), { kind: "delta", inserted: [[2]], retracted: [] });
});
