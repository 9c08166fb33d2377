// Markdown as elements. No HTML is ever parsed, which the content security policy would refuse.
import { SquareTerminal } from "lucide-preact";
import manual from "manual";
import { Lexer, type MarkedToken, type Token } from "marked";
import type { ComponentChild, JSX } from "preact";
import { useMemo } from "preact/hooks";

import { openInEditor } from "../../state/query.js";
import { link } from "../../state/route.js";
import { Button, Code } from "../../ui/controls.js";

/** As GitHub makes them, since the pages link to each other's headings. */
const anchorOf = (heading: string): string =>
  heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");

/** Undefined for a file of the repository that is no page of the manual. */
function target(href: string, page: string): string | undefined {
  const [file = "", ...anchor] = href.split("#");
  const name = file === "" ? page : file.replace(/\.md$/, "");
  return Object.hasOwn(manual, name) ? link("manual", name, ...anchor) : undefined;
}

function element(token: MarkedToken, page: string): ComponentChild {
  const inner = (tokens: Token[]): ComponentChild[] => tokens.map((child) => element(child as MarkedToken, page));
  switch (token.type) {
    case "heading": {
      const Heading = (["h2", "h3"] as const)[token.depth - 1] ?? "h4";
      return <Heading data-anchor={anchorOf(token.text)}>{inner(token.tokens)}</Heading>;
    }
    case "paragraph":
    case "blockquote":
    case "strong":
    case "em":
    case "del": {
      const Tag = token.type === "paragraph" ? "p" : token.type;
      return <Tag>{inner(token.tokens)}</Tag>;
    }
    case "code":
      if (token.lang !== "iql") return <pre class="code-block">{token.text}</pre>;
      return (
        <div class="sample">
          <Code block text={token.text} />
          <Button
            kind="quiet"
            icon={SquareTerminal}
            label="Open in the editor"
            onClick={() => openInEditor(token.text)}
          />
        </div>
      );
    case "list": {
      const items = token.items.map((item) => <li>{inner(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "table":
      return (
        <div class="list" tabIndex={0}>
          <table>
            <thead>
              <tr>{token.header.map((cell) => (cell.text ? <th scope="col">{inner(cell.tokens)}</th> : <td />))}</tr>
            </thead>
            <tbody>
              {token.rows.map((row) => (
                <tr>
                  {row.map((cell) => (
                    <td>{inner(cell.tokens)}</td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      );
    case "link": {
      const href = target(token.href, page);
      return href ? <a href={href}>{inner(token.tokens)}</a> : inner(token.tokens);
    }
    case "image":
      return <img src={token.href} alt={token.text} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "text":
      return token.tokens ? inner(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "html":
      return token.text.startsWith("<!--") ? null : token.text;
    case "br":
      return <br />;
    case "hr":
      return <hr />;
    default:
      return null;
  }
}

export function Markdown({ page }: { page: string }): JSX.Element {
  return useMemo(
    () => <>{Lexer.lex(manual[page] ?? "").map((token) => element(token as MarkedToken, page))}</>,
    [page],
  );
}
