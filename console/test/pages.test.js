import assert from "node:assert/strict";

import axe from "axe-core";

import { closeBrowserAtEnd, test } from "./kit.js";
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
