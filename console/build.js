// Bundles the console and the manual into dist/, which the server's build embeds.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

const here = dirname(fileURLToPath(import.meta.url));
const docs = join(here, "../docs");
const dist = join(here, "dist");
const inDocs = (pattern) =>
  readdirSync(docs)
    .filter((name) => pattern.test(name))
    .sort();

/** The module "manual": the text of each page, in the order in which the README lists them. */
const manual = {
  name: "manual",
  setup(bundler) {
    bundler.onResolve({ filter: /^manual$/ }, ({ path }) => ({ path, namespace: "manual" }));
    bundler.onLoad({ filter: /./, namespace: "manual" }, () => {
      const readme = readFileSync(join(here, "../README.md"), "utf8");
      const listed = [...readme.matchAll(/^\| \[.*?\]\(docs\/([\w-]+\.md)\)/gm)].map((match) => match[1]);
      const pages = [...new Set([...listed, ...inDocs(/\.md$/)])]
        .filter((name) => existsSync(join(docs, name)))
        .map((name) => [basename(name, ".md"), readFileSync(join(docs, name), "utf8")]);
      return { contents: JSON.stringify(Object.fromEntries(pages)), loader: "json" };
    });
  },
};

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
  plugins: [manual],
  metafile: true,
  write: false,
}).catch(() => process.exit(1));

const files = new Map(result.outputFiles.map((file) => [basename(file.path), Buffer.from(file.contents)]));
for (const name of ["index.html", "icon.svg"]) files.set(name, readFileSync(join(here, name)));
for (const page of inDocs(/\.md$/)) {
  for (const [, name] of readFileSync(join(docs, page), "utf8").matchAll(/^!\[.*?\]\(([\w.-]+)\)/gm))
    files.set(name, readFileSync(join(docs, name)));
}
files.set("licences.txt", Buffer.from(licences(Object.keys(result.metafile.inputs))));
for (const name of ["console.js", "console.css"]) files.set(`${name}.gz`, gzipSync(files.get(name), { level: 9 }));

// A file that has not changed keeps its time, so the server is not linked again for nothing.
mkdirSync(dist, { recursive: true });
for (const name of readdirSync(dist)) if (!files.has(name)) rmSync(join(dist, name));
for (const [name, bytes] of files) {
  const path = join(dist, name);
  if (!existsSync(path) || !readFileSync(path).equals(bytes)) writeFileSync(path, bytes);
}
