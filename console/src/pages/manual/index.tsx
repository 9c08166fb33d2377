import manual from "manual";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { link, route } from "../../state/route.js";
import { Page } from "../../ui/controls.js";
import { SideList } from "../../ui/side-list.js";
import { Markdown } from "./markdown.js";

const PAGES = Object.entries(manual).map(([name, text]) => ({
  name,
  title: /^# (.*)/.exec(text)?.[1]?.replaceAll("`", "") ?? name,
  lowered: text.toLowerCase(),
}));

export function Manual(): JSX.Element {
  const article = useRef<HTMLElement>(null);
  const [sought, setSought] = useState("");
  const [, asked, anchor] = route.value;
  const page = (PAGES.find(({ name }) => name === asked) ?? PAGES[0])?.name ?? "";
  const word = sought.trim().toLowerCase();
  const found = PAGES.map((entry) => ({ ...entry, hits: word ? entry.lowered.split(word).length - 1 : 0 }))
    .filter(({ hits }) => hits > 0 || !word)
    .sort((a, b) => b.hits - a.hits);
  useLayoutEffect(() => {
    if (anchor) article.current?.querySelector(`[data-anchor="${CSS.escape(anchor)}"]`)?.scrollIntoView();
  }, [page, anchor]);
  return (
    <Page
      title="Manual"
      about="The manual of this very version."
      actions={
        <a href="licences.txt" target="_blank" rel="noreferrer">
          Licences
        </a>
      }
    >
      <div class="columns grow">
        <SideList label="Manual" search="Search the manual" onSearch={setSought}>
          {found.map(({ name, title, hits }) => (
            <a key={name} href={link("manual", name)} title={title} aria-current={name === page ? "page" : undefined}>
              <span>{title}</span>
              {hits > 0 && <small>{hits}</small>}
            </a>
          ))}
          {found.length === 0 && <p class="muted">No page has that in it.</p>}
        </SideList>
        <div class="card grow">
          <article key={page} ref={article} class="scroll prose" tabIndex={0}>
            <Markdown page={page} />
          </article>
        </div>
      </div>
    </Page>
  );
}
