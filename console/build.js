// Bundles the console and the manual into dist/, which the server's build embeds.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

import { renderManual } from "./manual.js";

const here = dirname(fileURLToPath(import.meta.url));
const docs = join(here, "../docs");
const dist = join(here, "dist");
const manual = renderManual(join(here, ".."));

function licences(inputs) {
  const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const texts = [...packages].sort().map((folder) => {
    const file = readdirSync(join(here, folder)).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} is bundled, and has no licence file`);
    return `==== ${folder.split("node_modules/").pop()}\n\n${readFileSync(join(here, folder, file), "utf8")}`;
  });
  return `The Entail console holds these works of others.\n\n${texts.join("\n")}`;
}

const result = await build({
  absWorkingDir: here,
  entryPoints: { console: "src/main.tsx" },
  outdir: dist,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  external: ["ws", "node:*"],
  loader: { ".woff2": "file", ".iql": "text" },
  assetNames: "[name]",
  legalComments: "none",
  define: { FUNCTION_ARGUMENTS: JSON.stringify(manual.functions) },
  metafile: true,
  write: false,
}).catch(() => process.exit(1));

const files = new Map(result.outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
for (const name of ["index.html", "icon.svg"]) files.set(name, readFileSync(join(here, name)));
files.set("manual.html", Buffer.from(manual.html));
for (const name of manual.images) files.set(name, readFileSync(join(docs, name)));
files.set("licences.txt", Buffer.from(licences(Object.keys(result.metafile.inputs))));
for (const name of ["console.js", "console.css", "manual.html"])
  files.set(`${name}.gz`, gzipSync(files.get(name), { level: 9 }));

// A file that has not changed keeps its time, so the server is not linked again for nothing.
mkdirSync(dist, { recursive: true });
for (const name of readdirSync(dist)) if (!files.has(name)) rmSync(join(dist, name));
for (const [name, bytes] of files) {
  const path = join(dist, name);
  if (!existsSync(path) || !readFileSync(path).equals(bytes)) writeFileSync(path, bytes);
}
