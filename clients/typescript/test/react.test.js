// entaildb/react in Chromium: the example app, and what the hook promises.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { after } from "node:test";

import { iql } from "entaildb";
import { build } from "esbuild";

import { launch } from "./chromium.js";
import { API_KEY, plainTest, ROOT, Server } from "./kit.js";

const OPEN_TO_PAGES = { "http.cors_allow_all": true };
const browser = await launch();
after(() => browser.close());

/** Gives a page of its own context, and what it does on its sockets. */
async function visit(url) {
  const page = await browser.newPage();
  const seen = { sockets: 0, sent: [], faults: [] };
  page.on("pageerror", (error) => seen.faults.push(error));
  page.on("websocket", (socket) => {
    seen.sockets++;
    socket.on("framesent", ({ payload }) => seen.sent.push(JSON.parse(payload)));
  });
  await page.goto(url);
  return { page, seen };
}

const sentLike = ({ sent }, start) => sent.filter(({ program }) => program?.startsWith(start)).length;

async function answer(scope, label, text) {
  await scope.getByLabel(label).fill(text);
  await scope.getByRole("button", { name: label, exact: true }).click();
}

plainTest("the example's types are right", () => {
  execFileSync(join(ROOT, "node_modules/.bin/tsc"), ["-p", join(ROOT, "examples/notes")], { stdio: "inherit" });
});

plainTest("a shared note comes and goes in another browser, through renewals and a restart", async ({ defer }) => {
  const server = await new Server(OPEN_TO_PAGES).start();
  const args = [join(ROOT, "examples/notes/serve.js"), "--url", server.url, "--port", "0", "--lifetime", "4"];
  const env = { ...process.env, ENTAIL_API_KEY: API_KEY };
  const site = spawn(process.execPath, args, { env, stdio: ["ignore", "pipe", "inherit"] });
  defer(() => site.kill());
  const [origin] = /http\S+/.exec((await Promise.race([once(site.stdout, "data"), once(site, "exit")]))[0]);
  const [ann, bob] = await Promise.all([visit(origin), visit(origin)]);
  const note = ({ page }, text) => page.getByRole("listitem").filter({ hasText: text });
  const status = ({ page }, text) => page.getByRole("status").getByText(text).waitFor();
  await answer(ann.page, "Log in", "ann");
  await answer(bob.page, "Log in", "bob");
  for (const text of ["<b>Plans</b>", "Diary"]) {
    await answer(ann.page, "Add a note", text);
    await note(ann, text).waitFor();
  }
  await answer(note(ann, "Plans"), "Share with", "bob");
  await note(bob, "<b>Plans</b>").getByText("From ann").waitFor();

  // The first token is refused from the moment that it has expired.
  const headers = { Authorization: `Bearer ${bob.seen.sent[0].token}` };
  const ask = () => fetch(`http://127.0.0.1:${server.port}/v1/graphs/notes/execute`, { method: "POST", headers });
  while ((await ask()).status !== 401) await new Promise((resolve) => setTimeout(resolve, 100));
  await ann.page.getByRole("button", { name: "Unshare with bob" }).click();
  await note(bob, "Plans").waitFor({ state: "detached" });
  assert.deepEqual([ann.seen.sockets, sentLike(ann.seen, ".subscribe")], [1, 2]);
  assert.deepEqual([bob.seen.sockets, sentLike(bob.seen, ".subscribe")], [1, 1]);

  await server.stop();
  await status(bob, "Reconnecting");
  await server.start();
  await answer(note(ann, "Diary"), "Share with", "bob");
  await note(bob, "Diary").waitFor();
  await status(bob, "Live");
  assert.equal(await bob.page.getByRole("listitem").count(), 1);
  assert.deepEqual([...ann.seen.faults, ...bob.seen.faults], []);
});

/** `show` renders one component for each query, and `states` has what each was given, render by render. */
const PROBE = `
  import { createElement as h, StrictMode } from "react";
  import { createRoot } from "react-dom/client";
  import { EntailProvider, useLiveQuery } from "./dist/react.js";
  const root = createRoot(document.body.appendChild(document.createElement("div")));
  globalThis.states = {};
  function Probe({ query }) {
    const state = useLiveQuery(query);
    (states[query] ??= []).push(state);
    return h("p", null, state.error?.code ?? JSON.stringify(state.rows));
  }
  globalThis.show = ({ url, token, queries }) => root.render(h(StrictMode, null,
    h(EntailProvider, { url, token: () => token, reconnect: { firstMs: 10, longestMs: 50 } },
      queries.map((query, key) => h(Probe, { query, key })))));`;

plainTest("the hook shares a live page, keeps its rows, and shows errors", async ({ open, defer }) => {
  const server = await new Server(OPEN_TO_PAGES).start();
  const graph = (await open(server.url)).graph();
  const secret = "s".repeat(32);
  await graph.execute("+n[(2), (4), (6)]");
  await graph.execute(iql`.issuer create app issuer i audience a secret ${secret} on default reads n(_)`);
  const signed = [{ alg: "HS256" }, { iss: "i", aud: "a", sub: "bob", exp: 4e9 }]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const token = `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
  const stdin = { contents: PROBE, resolveDir: join(ROOT, "clients/typescript") };
  const { outputFiles } = await build({ stdin, bundle: true, write: false });
  const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end("<body>"));
  await once(site.listen(0, "127.0.0.1"), "listening");
  defer(() => site.close().closeAllConnections());
  const { page, seen } = await visit(`http://127.0.0.1:${site.address().port}`);
  await page.addScriptTag({ content: outputFiles[0].text });
  const show = (...queries) => page.evaluate((props) => globalThis.show(props), { url: server.url, token, queries });
  const shows = (...texts) =>
    page.waitForFunction(
      (expected) => [...globalThis.document.querySelectorAll("p")].map((p) => p.textContent).join() === expected,
      texts.join(),
    );

  const top = "?n(N:asc), limit(2)";
  await server.stop();
  await show(top, top, "?hidden(X)", null);
  await shows("connection_failed", "connection_failed", "connection_failed", "[]");
  await server.start();
  await shows("[[2],[4]]", "[[2],[4]]", "access_denied", "[]");
  await graph.execute("+n(1)");
  await shows("[[1],[2]]", "[[1],[2]]", "access_denied", "[]");
  const facts = await page.evaluate((query) => {
    const all = globalThis.states[query];
    return [all[0].loading, new Set(all.flatMap(({ rows }) => rows.filter(([n]) => n === 2))).size];
  }, top);
  assert.deepEqual(facts, [true, 1]);
  assert.equal(sentLike(seen, ".subscribe"), 2);

  await show("?n(N:desc), limit(1)");
  await shows("[[6]]");
  await graph.execute(".issuer drop app");
  await shows("authentication");
  assert.ok(sentLike(seen, ".unsubscribe") > 0);
  assert.deepEqual(seen.faults, []);
});
