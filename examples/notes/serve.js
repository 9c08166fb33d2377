// Sets up the graph, serves the page, and stands in for an identity provider. No note passes through it.
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

import { build } from "esbuild";

import { connect, iql } from "../../clients/typescript/dist/index.js";

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const { url, graph, port, lifetime } = parseArgs({
  options: {
    url: { type: "string", default: "ws://127.0.0.1:8080/ws" },
    graph: { type: "string", default: "notes" },
    port: { type: "string", default: "8000" },
    lifetime: { type: "string", default: "300" },
  },
}).values;

const { publicKey, privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
const kid = randomUUID();

/** It believes any name. A real provider asks for a password first. */
function tokenFor(sub) {
  const claims = { iss: origin, aud: "notes", sub, exp: Math.ceil(Date.now() / 1000) + Number(lifetime) };
  const signed = [{ alg: "ES256", kid }, claims]
    .map((part) => Buffer.from(JSON.stringify(part)).toString("base64url"))
    .join(".");
  const signature = sign("sha256", Buffer.from(signed), { key: privateKey, dsaEncoding: "ieee-p1363" });
  return `${signed}.${signature.toString("base64url")}`;
}

const { outputFiles } = await build({
  entryPoints: [here("app.tsx")],
  bundle: true,
  format: "esm",
  write: false,
  define: { ENTAIL: JSON.stringify({ url, graph }) },
});
const files = new Map([
  ["/", ["text/html", await readFile(here("index.html"))]],
  ["/app.js", ["text/javascript", outputFiles[0].text]],
  ["/keys", ["application/json", JSON.stringify({ keys: [{ ...publicKey.export({ format: "jwk" }), kid }] })]],
]);

const site = createServer((request, response) => {
  const [type, content] = files.get(request.url) ?? [];
  if (request.url === "/token") {
    text(request).then(
      (user) => response.end(tokenFor(user)),
      () => response.destroy(),
    );
  } else if (type === undefined) response.writeHead(404).end();
  else response.writeHead(200, { "Content-Type": type }).end(content);
});
await once(site.listen(Number(port), "127.0.0.1"), "listening");
const origin = `http://127.0.0.1:${site.address().port}`;

const admin = await connect(url);
const notes = admin.graph(graph);
await notes.execute(await readFile(here("pack.iql"), "utf8"));
await notes.execute(`.issuer drop ${graph}`).catch((error) => {
  if (error.code !== "not_found") throw error;
});
await notes.execute(
  iql(
    `.issuer create ${graph} issuer $origin audience notes keys $keys on ${graph} ` +
      'reads visible(claim("sub"), _, _, _), share(claim("sub"), _, _) ' +
      'writes note(claim("sub"), _, _), share(claim("sub"), _, _)',
    { origin, keys: `${origin}/keys` },
  ),
);
await admin.close();
console.log(`Open ${origin} in two windows, and log in under two names.`);
