// Runs the built modules in Chromium, with no bundler. The page posts what it saw to the server that gave it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { API_KEY, plainTest, scratchDirectory, Server } from "./kit.js";

/** It runs in the page. */
async function visit({ connect, relation }, url, apiKey) {
  const Item = relation("item", { id: "bigint", name: "string" });
  const graph = (await connect(url, { apiKey, reconnect: { tries: 400, firstMs: 5, longestMs: 50 } })).graph("web");
  const items = graph.subscribe(Item);
  const seen = [];
  const note = async () => {
    const { kind, inserted } = (await items.next()).value;
    seen.push([kind, ...inserted.map(({ id, name }) => `${id} ${name}`)]);
  };
  await graph.define(Item);
  await graph.insert(Item, { id: 2n ** 62n + 1n, name: "é😀" });
  await note();
  await graph.load(new File(['\ufeff+item(2, "file")\r\n'], "items.iql"));
  await note();
  await fetch("/restart");
  await note();
  await note();
  seen.push(await graph.execute("?item(").catch(({ name, code }) => [name, code]));
  return seen;
}

plainTest("a browser writes, subscribes and reconnects", async ({ defer }) => {
  const site = createServer(async (request, response) => {
    if (request.url === "/") {
      response.setHeader("Content-Type", "text/html; charset=utf-8").write(`<script type="module">
        const seen = await import("/index.js").then((api) => (${visit})(api, "${server.url}", "${API_KEY}")).catch(String);
        fetch("/seen", { method: "POST", body: JSON.stringify(seen) });
      </script>`);
    } else if (request.url === "/restart") {
      await server.stop();
      await server.start();
    } else if (request.url === "/seen") {
      site.emit("seen", JSON.parse(await text(request)));
    } else if (/^\/\w+\.js$/.test(request.url)) {
      response
        .setHeader("Content-Type", "text/javascript")
        .write(await readFile(new URL(`../dist${request.url}`, import.meta.url)));
    }
    response.end();
  });
  await once(site.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${site.address().port}`;
  const server = await new Server({ "http.cors_origins": JSON.stringify([origin]) }).start();

  const offline = [
    "--disable-background-networking",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  const flags = [
    "--headless",
    "--no-sandbox",
    "--disable-gpu",
    "--remote-debugging-pipe",
    `--user-data-dir=${scratchDirectory()}`,
  ];
  // The pipe keeps it open once the page has loaded, and no longer than this process.
  const browser = spawn("chromium", [...flags, ...offline, origin], {
    stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
  });
  const exited = once(browser, "exit");
  defer(async () => {
    site.close();
    site.closeAllConnections();
    browser.kill();
    await exited;
  });
  const [seen] = await Promise.race([once(site, "seen"), exited]);
  assert.deepEqual(seen, [
    ["snapshot", "4611686018427387905 é😀"],
    ["delta", "2 file"],
    ["unverified"],
    ["resync"],
    ["QueryError", "validation"],
  ]);
});
