import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

import { ROOT } from "../../clients/typescript/test/kit.js";
import { ADMIN, closeBrowserAtEnd, test } from "./kit.js";

closeBrowserAtEnd();

// It runs until its input ends.
const POSTGRES = `
import sys
from kit.postgres import Postgres
with Postgres() as postgres, postgres.connect() as sql:
    sql.run("CREATE TABLE t (id int PRIMARY KEY)")
    print(sql.url, end="", flush=True)
    sys.stdin.read()
`;

test("the server's page shows a source, and when it breaks", async ({ tab, page, graph }) => {
  const postgres = spawn(join(ROOT, ".venv/bin/python"), ["-c", POSTGRES], {
    cwd: join(ROOT, "tests"),
    stdio: ["pipe", "pipe", "inherit"],
  });
  try {
    const url = String((await once(postgres.stdout, "data"))[0]);
    await graph.execute(".source create app postgres $url tables t", { url });
    await tab.logIn(ADMIN, graph.name);
    await page.getByRole("link", { name: "Server", exact: true }).click();
    await tab.sees("following", tab.region("Sources"));
    assert.ok(!(await page.content()).includes(new URL(url).password));
  } finally {
    postgres.stdin.end();
  }
  await tab.sees("connecting", tab.region("Sources"));
  await tab.sees("Connection refused", tab.region("Sources"));
});
