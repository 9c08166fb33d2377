import assert from "node:assert/strict";

import axe from "axe-core";

import { ADMIN, closeBrowserAtEnd, test } from "./kit.js";
import { tour } from "./tour.js";

closeBrowserAtEnd();

async function violations(page) {
  const results = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
  return results.violations.map(({ id, nodes }) => `${id}: ${nodes[0].html.slice(0, 200)} ${nodes[0].failureSummary}`);
}

test(
  "every page draws, and passes axe's checks of labels, roles and contrast",
  async ({ tab, page, client, server }) => {
    await page.emulateMedia({ reducedMotion: "reduce" });
    await page.evaluate(axe.source);
    const found = [];
    let scenes = 0;
    // The themes take turns, which halves the time. AXE_THEMES=both checks each scene in both.
    await tour({ tab, client, server }, async (scene) => {
      for (const theme of process.env.AXE_THEMES === "both" ? ["light", "dark"] : [scenes++ % 2 ? "dark" : "light"]) {
        await tab.useTheme(theme);
        found.push(...(await violations(page)).map((violation) => `${scene}, ${theme}: ${violation}`));
      }
    });
    assert.equal(found.length, 0, found.join("\n"));
  },
  {},
);

test("the manual is searched, follows its links, and opens its samples", async ({ tab, page }) => {
  await tab.logIn(ADMIN);
  await tab.go("manual/whatif");
  await page.getByRole("link", { name: "expect_revision" }).click();
  await page.getByRole("heading", { name: "Preconditions" }).waitFor();
  assert.match(page.url(), /#\/manual\/protocol\/preconditions$/);
  await tab.sees(".subscribe <name> ?<query>");

  await page.getByLabel("Search the manual").fill("the fork is then thrown away");
  await page.getByRole("link", { name: /^What-if/ }).click();
  await page.getByRole("heading", { name: "The reply" }).waitFor();
  assert.equal(await page.getByRole("link", { name: "Looking before acting" }).count(), 0);
  await tab.button("Open in the editor").nth(1).click();
  await tab.sees(".whatif ?down(Service)", page.getByRole("textbox", { name: "Program" }));

  await tab.write("Program", "?n(X), Y = ");
  await page.keyboard.type("coale");
  await page.getByRole("option", { name: /^coalesce\(/ }).waitFor();
});
