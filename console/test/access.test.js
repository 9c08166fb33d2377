import assert from "node:assert/strict";

import { connect } from "../../clients/typescript/dist/index.js";
import { ADMIN, closeBrowserAtEnd, eventually, test } from "./kit.js";

closeBrowserAtEnd();

test("logging in needs the right password, and a revoked credential ends the session", async ({
  tab,
  page,
  client,
  graph,
}) => {
  await tab.submitLogin({ username: "admin", password: "not-the-password" });
  await tab.sees("Invalid credentials");
  await tab.submitLogin(ADMIN, "no_such_graph");
  await tab.sees("That graph is missing, or closed to you");

  await graph.execute('+mail[("bob", "for bob"), ("eve", "for eve")]');
  const apiKey = await client.createKey("bob", { graph: graph.name, reads: ['mail("bob", _)'] });
  await page.getByLabel("Stay logged in").check();
  await tab.logIn({ apiKey }, graph.name);
  assert.deepEqual(await tab.menu(), ["Query", "Live", "Manual"]);
  await tab.shows(["bob for bob"], await tab.pin('?mail("bob", Text)'));

  await client.revokeKey("bob");
  await tab.sees("Your key or password was revoked");
  assert.equal(await page.getByText("for bob").count(), 0);
  assert.ok(!(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]))).includes(apiKey));
  await tab.submitLogin({ apiKey }, graph.name);
  await page.getByRole("alert").waitFor();
});

test("what a role may not do is not offered", async ({ tab, page, client, graph }) => {
  const ann = { username: "ann", password: "correct-horse" };
  await graph.execute("+note(1)\n+order(1)");
  await client.createUser(ann.username, ann.password, "viewer");
  await graph.grant("ann", "decider", { relations: ["note"] });
  await tab.logIn(ann, graph.name);
  assert.deepEqual(await tab.menu(), ["Query", "Live", "Why", "What if", "Explore", "Graphs", "Manual"]);

  await tab.go("graphs");
  await tab.sees("decider", tab.region(`Grants on ${graph.name}`));
  assert.deepEqual(await page.getByRole("main").getByRole("button").allTextContents(), []);
  await tab.go("explore/note");
  await tab.shows(["1"]);
  assert.equal(await tab.button("Drop note").count(), 0);

  await tab.go("whatif");
  await tab.write("Query to compare", "?note(X)");
  for (const [writes, row, commits] of [
    ["require order(1)\n+note(2)", 2, 1],
    ["+note(3)\n+order(3)", 3, 0],
    ["-note(X), +note(4) <- note(X)\n+note(1)", 4, 1],
    ["+note(5)\n+note(X) <- order(X)", 5, 0],
  ]) {
    await tab.write("Writes to try", writes);
    await tab.button("Preview").click();
    await tab.shows([`entered ${row}`]);
    assert.equal(await tab.button("Commit").count(), commits, writes);
  }

  const answer = await tab.pin("?note(X)");
  await graph.revoke("ann");
  await graph.execute("+note(9)");
  await tab.sees("Stale", answer);
  await tab.sees("You no longer have a grant");
  await graph.grant("ann", "viewer");
  await tab.shows(["1", "entered 9"], answer);

  await client.setPassword("ann", "another-horse");
  await tab.sees("Your key or password was revoked");
});

test("an admin makes and removes graphs, users, grants and keys", async ({ tab, page, server, client }) => {
  const shop = client.graph("shop", { create: false });
  await tab.logIn(ADMIN);
  await tab.go("graphs");
  await tab.button("New graph").click();
  await tab.answer("Create", { name: "Shop!" });
  await tab.sees("cannot name a graph");
  await tab.answer("Create", { name: "shop" });
  await tab.region("Grants on shop").waitFor();

  await tab.go("access");
  await tab.button("New user").click();
  await tab.answer("Create", { name: "<b>cy</b>", password: "correct horse", role: "editor" });
  await tab.row("<b>cy</b>editor").waitFor();
  await tab.button("New key").click();
  await tab.answer("Create", { label: "picker", role: "decider", relations: "picked" });
  const apiKey = await page.locator(".secret").textContent();
  await tab.answer("Done");
  const picker = await connect(server.url, { apiKey, graph: "shop" });
  await picker.graph().execute("+picked(1)");
  await assert.rejects(picker.graph().execute("+other(1)"), { code: "access_denied" });
  await picker.close();
  await tab.button("Revoke picker").click();
  await tab.answer("Revoke");
  await eventually(async () => (await client.keys()).some(({ label }) => label === "picker"), false);

  await tab.go("graphs");
  await tab.button("New grant").click();
  await tab.answer("Grant", { user: "<b>cy</b>", role: "writer", relations: "a, b" });
  await eventually(() => shop.grants(), [{ user: "<b>cy</b>", role: "writer", relations: ["a", "b"] }]);
  await tab.button("Revoke the grant of <b>cy</b>").click();
  await tab.answer("Revoke");
  await eventually(() => shop.grants(), []);

  await tab.go("explore/picked");
  await tab.button("Drop picked").click();
  await tab.answer("Drop");
  await tab.sees("This graph is empty");

  await tab.go("graphs");
  await tab.button("Drop shop").click();
  await tab.answer("Drop", { name: "shopp" });
  await tab.sees("That is not its name");
  assert.ok((await client.graphs()).includes("shop"));
  await tab.answer("Drop", { name: "shop" });
  await tab.region("Grants on default").waitFor();
  await eventually(async () => (await client.graphs()).includes("shop"), false);
});
