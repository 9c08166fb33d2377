// The manual's pages, which the build has rendered into manual.html.
import { SquareTerminal } from "lucide-preact";
import { h, type ComponentChild, type JSX } from "preact";
import { useMemo } from "preact/hooks";

import { openInEditor } from "../../state/query.js";
import { Button, Code } from "../../ui/controls.js";

export interface ManualPage {
  name: string;
  title: string;
  lowered: string;
  article: Element;
}

let pages: ManualPage[] | undefined;

/** The content security policy lets no text become HTML, so this asks for a document, which `fetch` cannot. */
function fetchDocument(url: string): Promise<Document> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("GET", url);
    request.responseType = "document";
    request.onloadend = () =>
      request.status === 200 && request.responseXML
        ? resolve(request.responseXML)
        : reject(new Error("The manual could not be fetched from the server."));
    request.send();
  });
}

export async function loadManual(): Promise<ManualPage[]> {
  pages ??= Array.from((await fetchDocument("manual.html")).querySelectorAll("article"), (article) => ({
    name: article.id,
    title: article.querySelector("h2")?.textContent ?? article.id,
    lowered: (article.textContent ?? "").toLowerCase(),
    article,
  }));
  return pages;
}

function Sample({ text }: { text: string }): JSX.Element {
  return (
    <div class="sample">
      <Code block text={text} />
      <Button kind="quiet" icon={SquareTerminal} label="Open in the editor" onClick={() => openInEditor(text)} />
    </div>
  );
}

/** The same nodes, with the console's own code blocks and tables that scroll. */
function shown(node: Node): ComponentChild {
  if (!(node instanceof Element)) return node.textContent;
  if (node.matches("pre")) {
    const text = (node.textContent ?? "").trimEnd();
    return node.querySelector(".language-iql") ? <Sample text={text} /> : <pre class="code-block">{text}</pre>;
  }
  if (node.matches("th:empty")) return <td />;
  const attributes = Object.fromEntries(Array.from(node.attributes, ({ name, value }) => [name, value]));
  const element = h(node.localName, attributes, Array.from(node.childNodes, shown));
  return node.matches("table") ? (
    <div class="list" tabIndex={0}>
      {element}
    </div>
  ) : (
    element
  );
}

export function Article({ page }: { page: ManualPage }): JSX.Element {
  return useMemo(() => <>{Array.from(page.article.childNodes, shown)}</>, [page]);
}
