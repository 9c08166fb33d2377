// Renders docs/ into the console's manual.
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";

import { Marked } from "marked";

/** As GitHub makes them, since the pages link to each other's headings. */
const anchorOf = (heading) =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

/** Those that the README lists come first, in its order. */
function pageNames(root) {
  const readme = readFileSync(join(root, "README.md"), "utf8");
  const listed = [...readme.matchAll(/^\| \[.*?\]\(docs\/([\w-]+\.md)\)/gm)].map((match) => match[1]);
  return [...new Set([...listed, ...readdirSync(join(root, "docs")).sort()])]
    .filter((file) => file.endsWith(".md") && existsSync(join(root, "docs", file)))
    .map((file) => basename(file, ".md"));
}

/** The page of functions names each in the first column of a table, with its arguments. */
function functionsIn(table) {
  return table.rows
    .flatMap(([cell]) => cell.tokens)
    .flatMap(({ type, text }) => {
      const call = type === "codespan" && /^([a-z]\w*)(\(.*\))$/.exec(text);
      return call ? [call.slice(1)] : [];
    });
}

/** Gives `html`, with an article for each page; the `images` that those show; and the arguments of the `functions`. */
export function renderManual(root) {
  const names = pageNames(root);
  const [images, functions] = [new Set(), []];
  const articles = names.map((page) => {
    const markdown = new Marked({
      walkTokens(token) {
        if (token.type === "image") images.add(token.href);
        if (token.type === "table" && page === "functions") functions.push(...functionsIn(token));
      },
      renderer: {
        // The console's own heading is the first level.
        heading({ depth, text, tokens }) {
          const tag = `h${Math.min(depth + 1, 4)}`;
          return `<${tag} data-anchor="${anchorOf(text)}">${this.parser.parseInline(tokens)}</${tag}>`;
        },
        // A file of the repository that is no page of the manual cannot be opened from here.
        link({ href, tokens }) {
          const [file, ...anchor] = href.split("#");
          const name = file === "" ? page : file.replace(/\.md$/, "");
          const text = this.parser.parseInline(tokens);
          const route = [name, ...anchor].map(encodeURIComponent).join("/");
          return names.includes(name) ? `<a href="#/manual/${route}">${text}</a>` : text;
        },
        html: ({ text }) => (text.startsWith("<!--") ? "" : text.replaceAll("<", "&lt;")),
      },
    });
    return `<article id="${page}">${markdown.parse(readFileSync(join(root, "docs", `${page}.md`), "utf8"))}</article>`;
  });
  const html = `<!doctype html>\n<html lang="en">\n<title>The Entail manual</title>\n${articles.join("\n")}\n</html>\n`;
  return { html, images: [...images], functions: Object.fromEntries(functions) };
}
