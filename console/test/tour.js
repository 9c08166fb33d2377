// Visits every page, each with something on it. It needs a fresh server, and a tab at the login form.
import { ADMIN } from "./kit.js";

/** Calls `look` with the name of each scene, once that is drawn. */
export async function tour({ tab, client, server }, look) {
  const { page } = tab;
  const graph = client.graph("example_permissions");
  const visit = async (path, text) => {
    await tab.go(path);
    await tab.sees(text, page.getByRole("main"));
  };

  await tab.button("Log in").waitFor();
  await look("login");
  await tab.logIn(ADMIN);
  await look("examples");
  await visit("explore", "This graph is empty");
  await look("explore-empty");

  await visit("examples", "Nested permissions");
  await tab.button("Load the example", tab.region("Nested permissions")).click();
  await tab.button('Do it: suspended("ada")').click();
  await tab.sees("0 rows entered and 4 left");
  await look("example");

  await tab.run("// Who may read what?\n?may_read(User, Item), belongs(User, Group), Group == 1");
  await tab.sees("Equality is written");
  await look("query-error");
  await tab.run('-suspended("ada")\n?belongs(User:asc, Group)');
  await tab.row("engineering").waitFor();
  await tab.button("History").click();
  await look("query");
  await tab.button("History").click();
  await tab.view("Plan");
  await tab.sees("Query Plan");
  await look("query-plan");

  await visit("live", "Nothing is pinned");
  await look("live-empty");
  await tab.button("?may_read(User, Item)").click();
  await tab.row("roadmap").waitFor();
  await graph.execute('+member("dee", "design")');
  await graph.execute('-member("bo", "design")\n+subgroup("contractors", "staff")');
  await tab.row("cy").waitFor();
  await look("live");
  await tab.row("cy").click();
  await tab.sees('member("cy", "contractors")');
  await look("live-proof");

  await visit("why", "Every conclusion has a proof");
  await tab.write("Row to explain", 'may_read("bo", "budget")');
  await tab.button("Explain").click();
  await tab.button("Why not?").click();
  await tab.sees('member("bo", "engineering")');
  await look("why");

  await visit("whatif", "Look before you write");
  await tab.write("Writes to try", '-subgroup("backend", "engineering")\n+member("bo", "engineering")');
  await tab.button("Preview").click();
  await tab.sees("4 would leave");
  await look("whatif");

  await visit("explore", "Rows kept");
  await look("explore");
  await visit("explore/belongs", "engineering");
  await look("explore-rows");
  await tab.view("Definition");
  await look("explore-definition");
  await tab.view("Picture");
  await tab.sees("edges");
  await look("explore-picture");

  await client.createUser("ann", "correct-horse", "viewer");
  await graph.grant("ann", "writer", { relations: ["member", "shared"] });
  await client.createKey("dashboard", { graph: graph.name, role: "viewer", ttlMs: 90 * 86_400_000 });
  await visit("graphs", "member, shared");
  await look("graphs");
  await visit("access", "dashboard");
  await look("access");
  await tab.button("New key").click();
  await look("access-dialog");
  await page.keyboard.press("Escape");

  await visit("server", "Commit latency");
  const latency = tab.region("Commit latency").locator("path.trace:not(.lone)");
  for (let i = 0; (await latency.count()) === 0; i++) {
    await graph.execute(`${i % 2 ? "-" : "+"}suspended("dee")`);
    await page.waitForTimeout(100);
  }
  await look("server");

  await visit("manual/language", "IQL is Datalog");
  await look("manual");

  await visit("live", "Deltas");
  await server.stop();
  await tab.sees("These rows are as of");
  await look("live-stale");
}
