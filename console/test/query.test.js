import assert from "node:assert/strict";

import { ADMIN, closeBrowserAtEnd, eventually, test } from "./kit.js";

closeBrowserAtEnd();

test("the editor completes, colours, marks errors and keeps a history", async ({ tab, page, graph }) => {
  await graph.execute('+stock(part: string, count: float)\n+stock[("bolt", 10), ("nut", 9), ("cog", 2.5)]');
  await tab.logIn(ADMIN, graph.name);
  await tab.go("query");
  await tab.button("?stock(Part, Count)").waitFor();
  await page.keyboard.type("?sto");
  await page.getByRole("option", { name: /^stock/ }).click();
  await page.keyboard.press("ControlOrMeta+Enter");
  await tab.button("part").click();
  await tab.shows(["bolt 10.0", "cog 2.5", "nut 9.0"]);
  await tab.button("count").click();
  await tab.shows(["cog 2.5", "nut 9.0", "bolt 10.0"]);
  await tab.view("Plan");
  await tab.sees("scan stock");

  await tab.run('?stock("😀", N), N == 4');
  await eventually(() => page.locator(".cm-lintRange-error").allTextContents(), ["=="]);
  assert.match(await page.getByRole("alert").textContent(), /not '==' \(line 1, column \d+\)$/);

  await tab.write("Program", 'require stock("nut", 0)\nrequire(1)');
  await eventually(() => page.locator(".cm-content .iql-keyword").allTextContents(), ["require"]);
  await tab.button("What if").waitFor();

  await tab.run(`.user create ${graph.name} a-secret viewer`);
  await tab.sees("created with role");
  await tab.run(".user add bob a-secret viewer");
  await page.getByRole("alert").waitFor();
  await tab.button("History").click();
  await eventually(
    () => tab.region("History").locator("code").allTextContents(),
    ['?stock("😀", N), N == 4', "?stock(Part, Count)"],
  );
  assert.doesNotMatch(await page.evaluate(() => JSON.stringify([localStorage, sessionStorage])), /a-secret|test-admin/);
});

test("100,000 rows are sorted and reached with few drawn, and a query can be cancelled", async ({
  tab,
  page,
  graph,
}) => {
  await graph.insert(
    "n",
    Array.from({ length: 100_000 }, (_, i) => [i]),
  );
  await tab.logIn(ADMIN, graph.name);
  await tab.run("?n(X)");
  await tab.sees("100,000 rows");
  await tab.button("X").click();
  await page.getByRole("grid").press("End");
  await eventually(async () => (await tab.rows()).at(-1), "99999");
  assert.ok((await tab.rows()).length < 60);

  await tab.run("?n(X), n(Y), n(Z), X + Y + Z < 0");
  await tab.button("Cancel").click();
  await tab.sees("Nothing was changed.");

  await tab.go("explore/n");
  await tab.button("Next page").click();
  await tab.sees("101–200 of 100,000 rows");
  assert.equal((await tab.rows())[0], "100");
  await tab.button("C1").click();
  await tab.button("C1").click();
  await eventually(async () => (await tab.rows())[0], "99999");

  await tab.run("-n(X) <- X > 4");
  await tab.answer("Cancel");
  assert.equal((await graph.query("?n(7)")).rows.length, 1);
  await page.getByRole("button", { name: /^Run/ }).click();
  await tab.answer("Run it");
  await tab.sees("99995 fact(s) deleted");
});

test("stored text stays text in tables, pictures, proofs, deltas and exports", async ({ tab, page, graph }) => {
  const [markup, formula, breakout] = ['<img src=x onerror="window.ran=1">', "=1+1", '"), $x\b\n-note(_, _) //'];
  await graph.insert("note", [
    [markup, formula],
    [breakout, "@SUM(A1)"],
  ]);
  await graph.execute("+shown(A, B) <- note(A, B)");
  await tab.logIn(ADMIN, graph.name);
  await tab.run("?shown(A:desc, B)");
  await tab.shows([`${markup} =1+1`, `${breakout.replace("\n", "↵")} @SUM(A1)`]);
  assert.equal(
    await tab.download("Export CSV"),
    `\ufeff"A","B"\r\n"<img src=x onerror=""window.ran=1"">","'=1+1"\r\n"""), $x\b\n-note(_, _) //","'@SUM(A1)"\r\n`,
  );
  assert.deepEqual(JSON.parse(await tab.download("Export JSON")).rows, [
    [markup, formula],
    [breakout, "@SUM(A1)"],
  ]);

  for (const [text, other] of [
    [markup, formula],
    [breakout, "@SUM(A1)"],
  ]) {
    await tab.row(other).click();
    const values = `${JSON.stringify(text)}, "${other}"`;
    await eventually(() => tab.steps(), [`shown(${values}) derived`, `  note(${values}) fact`]);
  }
  await tab.view("Picture");
  await eventually(() => page.locator(".dot title").allTextContents(), [markup, formula, breakout, "@SUM(A1)"]);
  assert.equal(await page.locator("img[src=x]").count(), 0);

  await tab.pin("?note(A, B)");
  await graph.insert("note", [[markup, "again"]]);
  await tab.sees(`${JSON.stringify(markup)}, "again"`, tab.region("Deltas"));
  assert.equal(await page.locator("img[src=x]").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
});

test("whatever removes more than it names asks first", async ({ tab, page, graph }) => {
  await graph.execute("+n(at: int)\n+n[1, 2]");
  await tab.logIn(ADMIN, graph.name);
  for (const program of [
    "-n(X), +log(1) <- n(X)",
    "+log(1), -n(X) <- n(X)",
    ".expire n at",
    ".rel /* all of it */ drop n",
    "?n(X)\n/* Start\n   over. */ -n(X) <- n(X)",
    "-/* the rule */ n",
  ]) {
    await tab.run(program);
    await tab.answer("Cancel");
    await page.getByRole("dialog").waitFor({ state: "hidden" });
  }
  await tab.run(".expire n off\n-n(1)\n-n(X), +n(X + 1) <- n(X)\n?n(X)");
  await tab.shows(["3"]);
});

test("a question about a graph that is dropped is not carried to another", async ({ tab, page, client, graph }) => {
  await tab.logIn(ADMIN, graph.name);
  await tab.run("-n(X) <- n(X)");
  await tab.button("Run it").waitFor();
  await client.dropGraph(graph.name);
  await tab.sees("You are now on default", page.getByRole("dialog"));
  assert.equal(await tab.button("Run it").count(), 0);
});

test("a command's rows are not explained as those of the query before it", async ({ tab, page, graph }) => {
  await graph.execute("+a(1)\n+b(2)");
  await tab.logIn(ADMIN, graph.name);
  for (const [program, row, offers] of [
    ["?a(X)\n.rel b", "2", 0],
    [".rel b\n?a(X)", "1", 1],
  ]) {
    await tab.run(program);
    await tab.shows([row]);
    assert.equal(await page.locator(".grid-why").count(), offers, program);
  }
});

test(
  "an answer that the server's cap cut says so, and is not exported",
  async ({ tab, page, graph }) => {
    await graph.execute("+n[1, 2, 3]");
    await tab.logIn(ADMIN, graph.name);
    for (const program of ["?n(X)", "?n(X), limit(100)", ".rel n"]) {
      await tab.run("?n(X), limit(1)");
      await tab.shows(["1"]);
      assert.equal(await page.getByText("not whole").count(), 0);
      await tab.run(program);
      await tab.sees("cut the answer to 2 of 3 rows");
      await tab.shows(["1", "2"]);
      assert.equal(await tab.button("Export CSV").count(), 0);
    }
    await tab.go("explore/n");
    await tab.sees("cut the answer to 2 of 3 rows");
    await tab.go("whatif");
    await tab.write("Writes to try", "-n(X) <- n(X)");
    await tab.write("Query to compare", "?n(X)");
    await tab.button("Preview").click();
    await tab.sees("the first of 3 changes");
  },
  { "storage.performance.max_result_rows": 2 },
);

test("columns by name are completed, coloured, proved, and followed when they change", async ({ tab, page, graph }) => {
  await graph.execute(
    '+task(id: int, title: string, due: int?)\n+task[(1, "a", 5), (2, "b", 9)]\n+late(I) <- task{id: I, due: 9}',
  );
  await tab.logIn(ADMIN, graph.name);
  await tab.go("query");
  await tab.button("?task(Id, Title, Due)").waitFor();
  await tab.write("Program", "?task{id: I,\n  ");
  await page.keyboard.press("Control+Space");
  await eventually(() => page.locator(".cm-completionLabel").allTextContents(), ["title", "due"]);

  await tab.run(
    "?(T:desc, median<D>) <- task{id: I, title: T, due: D}, (late(I) or I not in (2)), if(D > 1, 1, 0) = 1",
  );
  await tab.shows(["b 9", "a 5"]);
  const coloured = (kind) => page.locator(`.cm-content .iql-${kind}`).allTextContents();
  assert.deepEqual(await coloured("keyword"), ["desc", "median", "or", "not", "in", "if"]);
  assert.deepEqual(await coloured("column"), ["id", "title", "due"]);

  await tab.run("?task{id: I, title: T}, I < 3, limit(5)");
  await tab.row("b").click();
  await eventually(async () => (await tab.steps()).at(-1), '  task{id: 2, title: "b", due: 9} fact');

  await tab.run(".rel alter task drop title");
  await page.getByRole("dialog").waitFor();
  await page.keyboard.press("Escape");
  await tab.go("explore/task");
  await tab.shows(["1 a 5", "2 b 9"]);
  await graph.execute(".rel alter task add x: int = 7");
  await tab.shows(["1 a 5 7", "2 b 9 7"]);
});

test("decimals are shown, sorted and exported with all their digits", async ({ tab, graph }) => {
  const long = "12345678901234567890.123456789012345670";
  await graph.execute(`+entry(amount: decimal)\n+entry[${long}, 10.10, 9]`);
  await tab.logIn(ADMIN, graph.name);
  await tab.run("?entry(A:desc)");
  await tab.shows([long, "10.10", "9"]);
  assert.equal(await tab.download("Export CSV"), `\ufeff"amount"\r\n${long}\r\n10.10\r\n9\r\n`);
  assert.ok((await tab.download("Export JSON")).includes(`[${long}],\n[10.10],\n[9]`));
  await tab.button("amount").click();
  await tab.shows(["9", "10.10", long]);
  await tab.row(long).click();
  await eventually(() => tab.steps(), [`entry(${long}) fact`]);
});
