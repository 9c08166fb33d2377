import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import { link, route } from "../../state/route.js";
import { online } from "../../state/session.js";
import { Loading, Page } from "../../ui/controls.js";
import { useLoad } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import { SideList } from "../../ui/side-list.js";
import { Article, loadManual } from "./article.js";

export function Manual(): JSX.Element {
  const article = useRef<HTMLElement>(null);
  const [sought, setSought] = useState("");
  const [, asked, anchor] = route.value;
  const { value: pages = [], error } = useLoad(loadManual, [online.value]);
  const page = pages.find(({ name }) => name === asked) ?? pages[0];
  const word = sought.trim().toLowerCase();
  const found = pages
    .map((entry) => ({ ...entry, hits: word ? entry.lowered.split(word).length - 1 : 0 }))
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
            <a
              key={name}
              href={link("manual", name)}
              title={title}
              aria-current={name === page?.name ? "page" : undefined}
            >
              <span>{title}</span>
              {hits > 0 && <small>{hits}</small>}
            </a>
          ))}
          {page && found.length === 0 && <p class="muted">No page has that in it.</p>}
        </SideList>
        <div class="card grow">
          <article key={page?.name} ref={article} class="scroll prose" tabIndex={0}>
            {page ? <Article page={page} /> : error === undefined ? <Loading /> : <Problem error={error} />}
          </article>
        </div>
      </div>
    </Page>
  );
}
