import assert from "node:assert/strict";

import { ADMIN, closeBrowserAtEnd, eventually, openClient, test } from "./kit.js";

closeBrowserAtEnd();

const OUTAGE = `
+needs[("shop", "api"), ("api", "db")]
+failed(service: string)
+spared(service: string)
+down(S) <- failed(S)
+down(S) <- needs(S, T), down(T), !spared(S)`;

test("another connection's writes move a pinned answer, and each row explains itself", async ({ tab, page, graph }) => {
  await graph.execute(OUTAGE);
  await tab.logIn(ADMIN, graph.name);
  const answer = await tab.pin("?down(Service)");
  const { revision } = await graph.execute('+failed("db")');
  await tab.shows(["entered api", "entered db", "entered shop"], answer);
  await tab.sees(`revision ${revision}`, tab.region("Deltas"));

  await page.getByRole("grid").press("End");
  await page.keyboard.press("Enter");
  await eventually(
    () => tab.steps(),
    [
      'down("shop") derived',
      '  needs("shop", "api") fact',
      '  down("api") derived',
      '    needs("api", "db") fact',
      '    down("db") derived',
      '      failed("db") fact',
      '    spared("api") absent',
      '  spared("shop") absent',
    ],
  );
  await page.keyboard.press("Escape");
  await page.locator("[role=grid]:focus").waitFor();

  await tab.write("Change to commit", '+spared("api")');
  await page.keyboard.press("Enter");
  await tab.shows(["left api", "db", "left shop"], answer);
  assert.deepEqual(JSON.parse(await tab.download("Export JSON")).rows, [["db"]]);
  await tab.row("shop").click();
  await tab.button("Why not?").click();
  await eventually(async () => (await tab.steps()).at(-1), '        spared("api") blocks it');

  await tab.run("?needs(S, _), failed(T:asc), needs(S, T), !spared(T), limit(5)");
  await tab.row("api").click();
  await eventually(
    () => tab.steps(),
    ['needs("api", "db") fact', 'failed("db") fact', 'needs("api", "db") fact', 'spared("db") absent'],
  );
});

test(
  "a lost connection shows as stale rows, which catch up after a restart",
  async ({ tab, page, server, graph }) => {
    await graph.execute('+item["kept", "removed"]');
    await page.getByLabel("Stay logged in").check();
    await tab.logIn(ADMIN, graph.name);
    const answer = await tab.pin("?item(X)");
    await tab.shows(["kept", "removed"], answer);

    const { port } = server;
    await server.stop("SIGKILL");
    await tab.sees("Stale", answer);
    await tab.sees("The console keeps trying");
    await tab.shows(["kept", "removed"], answer);

    // On another port, so that the page surely misses this write.
    server.port = 0;
    const writer = await openClient(await server.start());
    await writer.graph(graph.name).execute('-item("removed")\n+item("added")');
    await writer.close();
    await server.stop();
    server.port = port;
    await server.start();

    await tab.shows(["entered added", "kept", "left removed"], answer);
    await tab.sees("Caught up: 1 entered, 1 left.");
    await page.getByText("The connection is lost").waitFor({ state: "hidden" });
    await page.reload();
    await tab.shows(["added", "kept"], answer);
  },
  {},
);

test("a view that lags shows as stale rows until it has caught up", async ({ tab, graph }) => {
  await graph.execute(`+item("kept")\n+digit[${[...Array(200).keys()].join(", ")}]\n+late(X) <- item(X)
+late(A) <- stuck(Z), digit(A), digit(B), digit(C), digit(D), digit(E), A * B + C * D + E * A < Z`);
  await tab.logIn(ADMIN, graph.name);
  const answer = await tab.pin("?late(X)");
  await tab.shows(["kept"], answer);
  await graph.execute("+stuck(0)");
  await tab.sees("The server is over a second behind", answer);
  await graph.execute(".rule remove late 2");
  await tab.sees("Live", answer);
});

test("a what-if changes nothing, and commits only what was seen", async ({ tab, graph }) => {
  const failed = async () => (await graph.query("?failed(S:asc)")).rows.flat();
  await graph.execute(OUTAGE);
  await tab.logIn(ADMIN, graph.name);
  await tab.go("query");
  await tab.write("Program", 'require needs("api", _)\n+failed("api")\n?down(S:asc)');
  await tab.button("What if").click();
  await tab.button("Preview").click();
  await tab.shows(["entered api", "entered shop"]);
  assert.deepEqual(await failed(), []);

  await graph.execute('+spared("shop")');
  await tab.button("Commit").click();
  await tab.sees("Nothing was committed");
  assert.deepEqual(await failed(), []);

  await tab.button("Preview").click();
  await tab.shows(["entered api"]);
  await graph.execute("+unrelated(1)");
  await tab.button("Commit").click();
  await tab.sees("Committed as revision");
  assert.deepEqual(await failed(), ["api"]);

  await tab.write("Writes to try", '// Pasted\n  -failed("api")\n  +failed("shop")');
  await tab.write("Query to compare", '?down(S), /* any */ S != "*/ //"');
  await tab.button("Preview").click();
  await tab.shows(["left api", "entered shop"]);

  await tab.write("Writes to try", '+failed("db") /* swallows the trial');
  await tab.write("Query to compare", '?down(S), S != "*/ //"');
  await tab.button("Preview").click();
  await tab.sees("That is not valid");
  assert.deepEqual(await failed(), ["api"]);
});

test("each example loads into a graph of its own, and each of its steps has an effect", async ({
  tab,
  page,
  client,
}) => {
  const examples = {
    "A delivery agent": ["2 rows entered and 2 left", "1 row entered and 1 left", "1 row entered and 1 left"],
    "Nested permissions": ["4 rows entered and 0 left", "0 rows entered and 4 left", "1 row entered and 0 left"],
    Routes: ["4 rows entered and 4 left", "2 rows entered and 2 left", "0 rows entered and 1 left"],
  };
  await tab.logIn(ADMIN);
  for (const [title, effects] of Object.entries(examples)) {
    await tab.button("Load the example", tab.region(title)).click();
    await tab.sees("Live", page.locator(".watch"));
    for (const [i, effect] of effects.entries()) {
      const step = tab.region("Things to try").getByRole("listitem").nth(i);
      await step.getByRole("button", { name: "Do it" }).click();
      await tab.sees(effect, step);
    }
    await tab.go("examples");
  }
  assert.deepEqual((await client.graph().query("?road(A, B, C)")).rows, []);
  await tab.button("Open the example", tab.region("A delivery agent")).click();
  await tab.button('Undo: storm("harbour")').click();
  await eventually(async () => (await client.graph("example_delivery").query("?storm(Z)")).rows, []);
});

test("a what-if sees no session data, and its scope does not hang on how it is spelt", async ({ tab, graph }) => {
  await graph.execute(OUTAGE);
  await tab.logIn(ADMIN, graph.name);
  await tab.run('needs("ghost", "api")');
  await tab.sees("Session fact");
  await tab.go("whatif");
  await tab.write("Query to compare", "?down (S:asc)");
  for (const unsigned of ['failed("db")', "extra(S) <- failed(S)"]) {
    await tab.write("Writes to try", `+failed("api")\n${unsigned}`);
    await tab.button("Preview").click();
    await tab.sees(`Write + before it: ${unsigned}`);
  }
  await tab.write("Writes to try", '+failed("api")');
  await tab.button("Preview").click();
  await tab.shows(["entered api", "entered shop"]);
  await graph.execute('+spared("shop")');
  await tab.button("Commit").click();
  await tab.sees("Nothing was committed");
  assert.deepEqual((await graph.query("?failed(S)")).rows, []);
});

test(
  "nothing that is asked for offline runs on the reconnect",
  async ({ tab, page, server, client, graph }) => {
    await graph.execute("+n(1)");
    await client.createGraph("doomed");
    await client.createUser("vera", "a-long-password", "viewer");
    await client.createKey("spare");
    await tab.logIn(ADMIN, graph.name);
    await tab.go("access");
    await tab.button("Drop vera").waitFor();
    await tab.button("Revoke spare").waitFor();
    await server.stop("SIGKILL");
    await tab.sees("The console keeps trying");
    const giveUp = async (button, action, fields) => {
      await tab.button(button).click();
      await tab.answer(action, fields);
      await tab.sees("nothing was sent", page.getByRole("dialog"));
      await tab.answer("Cancel");
    };
    await giveUp("Drop vera", "Drop");
    await giveUp("Revoke spare", "Revoke");
    await tab.go("graphs");
    await giveUp("Drop doomed", "Drop", { name: "doomed" });
    await tab.run("-n(1)");
    await tab.sees("nothing was sent");

    await server.start();
    await page.getByText("The connection is lost").waitFor({ state: "hidden" });
    await tab.run("?n(X)");
    await tab.shows(["1"]);
    assert.ok((await client.graphs()).includes("doomed"));
    assert.ok((await client.users()).some(({ name }) => name === "vera"));
    assert.equal((await client.keys()).find(({ label }) => label === "spare").status, "active");
    // Fonts that were first needed during the outage.
    tab.faults = tab.faults.filter((fault) => !fault.includes("ERR_CONNECTION_REFUSED"));
  },
  {},
);

test(
  "a question whose answer has been sent cannot be cancelled",
  async ({ tab, page, server, client }) => {
    await client.createGraph("doomed");
    await tab.logIn(ADMIN);
    await tab.go("graphs");
    await tab.button("Drop doomed").click();
    server.process.kill("SIGSTOP");
    await tab.answer("Drop", { name: "doomed" });
    await eventually(() => tab.button("Cancel").isDisabled(), true);
    for (let presses = 0; presses < 2; presses++) await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor();
    server.process.kill("SIGCONT");
    await tab.sees("Dropped doomed");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  },
  {},
);
