// Usage: node screenshots.js FOLDER. Saves a picture of each scene of the tour, in both themes and at two widths.
import { join } from "node:path";

import { launch } from "../../clients/typescript/test/chromium.js";
import { openClient, startServer, Tab } from "./kit.js";
import { tour } from "./tour.js";

const SIZES = { laptop: { width: 1360, height: 820 }, narrow: { width: 390, height: 820 } };

const browser = await launch();
for (const [size, viewport] of Object.entries(SIZES)) {
  const server = await startServer();
  const [client, tab] = await Promise.all([openClient(server), Tab.open(browser, server, { viewport })]);
  await tour({ tab, client, server }, async (scene) => {
    for (const theme of ["dark", "light"]) {
      await tab.useTheme(theme);
      const path = join(process.argv[2] ?? ".", `${scene}-${size}-${theme}.png`);
      await tab.page.screenshot({ path, animations: "disabled" });
    }
  });
  await Promise.all([client.close(), tab.page.close()]);
}
await browser.close();
