import { ADMIN, closeBrowserAtEnd, test } from "./kit.js";

closeBrowserAtEnd();

test("a query's answer is a table that sorts", async ({ tab, graph }) => {
  await tab.logIn(ADMIN, graph.name);
  await tab.run('+stock[("bolt", 10), ("nut", 9), ("cog", 2.5)]\n?stock(Part:asc, N)');
  await tab.shows(["bolt 10", "cog 2.5", "nut 9"]);
  await tab.button("N").click();
  await tab.shows(["cog 2.5", "nut 9", "bolt 10"]);
});
