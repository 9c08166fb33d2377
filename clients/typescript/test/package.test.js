// Packs the client, installs it outside the checkout, and there compiles and runs the example and the manual's code.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

import { API_KEY, plainTest, ROOT, scratchDirectory, Server } from "./kit.js";

const MANUAL = readFileSync(join(ROOT, "docs/typescript.md"), "utf8");
const blocks = (language) =>
  Array.from(MANUAL.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "gms")), ([, text]) => text);

const cwd = scratchDirectory();
const run = (env, file, ...args) =>
  promisify(execFile)(file, args, { cwd, env: { ...process.env, ...env } }).then(
    ({ stdout }) => stdout,
    (error) => assert.fail(`${error.message}\n${error.stdout}`),
  );

async function install() {
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  // Its one dependency is packed too, so that no registry is needed.
  const npm = (...args) => run({ npm_config_cache: join(cwd, "cache") }, "npm", "--offline", "--no-audit", ...args);
  await npm("pack", join(ROOT, "clients/typescript"), join(ROOT, "node_modules/ws"));
  await npm("install", ...readdirSync(cwd).filter((name) => name.endsWith(".tgz")));
  copyFileSync(join(cwd, "node_modules/entaildb/example/agents.ts"), join(cwd, "agents.ts"));
  copyFileSync(new URL("types.ts", import.meta.url), join(cwd, "types.ts"));
  writeFileSync(join(cwd, "manual.ts"), blocks("ts").join("\n"));
  const types = ["--typeRoots", join(ROOT, "node_modules/@types"), "--types", "node"];
  const options = ["--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck", ...types];
  await run({}, join(ROOT, "node_modules/.bin/tsc"), ...options, "agents.ts", "manual.ts", "types.ts");
}

let installed;
async function runInstalled(program) {
  await (installed ??= install());
  const { url } = await new Server().start();
  return run({ ENTAIL_URL: url, ENTAIL_API_KEY: API_KEY }, process.execPath, program);
}

plainTest("the tarball runs the example", async () => {
  const output = await runInstalled("agents.js");
  const who = (deed) => Array.from(output.matchAll(new RegExp(`^  (\\w+) ${deed}$`, "gm")), ([, name]) => name);
  const [, last] = /^Answered: 1 by \w+, 2 by \w+, 3 by \w+, 5 by (\w+)$/m.exec(output) ?? assert.fail(output);
  // On a stalled machine a lease may run out, and its ticket is then rightly claimed again.
  for (const id of [1, 2, 3])
    assert.equal(who(`claims ticket ${id}`).length - who(`stops work on ticket ${id}`).length, 1, output);
  assert.deepEqual(who("stops work on ticket 4").sort(), who("claims ticket 4").sort(), output);
  assert.deepEqual(who("crashes"), who("claims ticket 5").slice(0, 1), output);
  assert.notEqual(last, who("crashes")[0], output);
});

plainTest("the manual's code prints what the manual shows", async () => {
  assert.equal(await runInstalled("manual.js"), blocks("text").join(""));
});
