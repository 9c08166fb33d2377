// What stands around every page: the menu, the graph, the state of the connection and the user.
import { LogOut, Menu, Moon, Sun, X } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";

import { PAGES, type PageEntry } from "./pages/index.js";
import { Inspector } from "./parts/inspector.js";
import { holds, rights } from "./state/rights.js";
import { link, route } from "./state/route.js";
import { logOut, online, switchGraph } from "./state/session.js";
import { recall, remember } from "./state/stored.js";
import { isDark, toggleTheme } from "./state/theme.js";
import { Button, Notice } from "./ui/controls.js";
import { attempt } from "./ui/dialog.js";
import { Problem } from "./ui/problem.js";

function GraphPicker(): JSX.Element {
  const { graphs, current } = rights.value;
  const pick = ({ currentTarget }: JSX.TargetedEvent<HTMLSelectElement>): void =>
    attempt(() => switchGraph(currentTarget.value).finally(() => (currentTarget.value = rights.value.current)));
  return (
    <label class="graph-picker">
      <span>Graph</span>
      <select aria-label="Graph" value={current} onChange={pick}>
        {[...new Set([...graphs.map(({ name }) => name), current])].map((name) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </label>
  );
}

function Account(): JSX.Element {
  const { user, globalRole, scoped, restricted, graphs, current } = rights.value;
  const role = globalRole === "admin" ? "administrator" : graphs.find(({ name }) => name === current)?.role;
  return (
    <div class="account">
      <div>
        <strong>{scoped ? "API key" : user}</strong>
        <small>{restricted ? "restricted" : role}</small>
      </div>
      <Button
        kind="quiet"
        icon={isDark.value ? Sun : Moon}
        label={isDark.value ? "Use the light theme" : "Use the dark theme"}
        onClick={toggleTheme}
      />
      <Button kind="quiet" icon={LogOut} label="Log out" onClick={() => logOut()} />
    </div>
  );
}

/** A fault in one page leaves the menu and the other pages working. */
function Guarded({ page }: { page: PageEntry }): JSX.Element {
  const [error] = useErrorBoundary((fault) => reportError(fault)) as [unknown, unknown];
  return error ? (
    <div class="page">
      <Problem error={error} />
    </div>
  ) : (
    <page.view />
  );
}

export function Shell(): JSX.Element {
  const main = useRef<HTMLElement>(null);
  const [menuOpen, setMenuOpen] = useState(false);
  const [lastPage] = useState(() => recall("page", "examples"));
  const pages = PAGES.filter(({ offered }) => offered?.() ?? true);
  const page = pages.find(({ path }) => path === (route.value[0] ?? lastPage)) ?? pages[0];
  const { current, restricted } = rights.value;
  useEffect(() => {
    remember("page", page?.path);
    document.title = `${page?.title ?? ""} · ${current} · Entail`;
    return () => void (document.title = "Entail");
  }, [page, current]);
  return (
    <div class="shell">
      <button type="button" class="button primary skip" onClick={() => main.current?.focus()}>
        Skip to the page
      </button>
      <header class={menuOpen ? "side open" : "side"}>
        <div class="brand">
          <img src="icon.svg" alt="" width={24} height={24} />
          <strong>Entail</strong>
          <span class={online.value ? "light" : "light off"} role="status">
            {online.value ? "Connected" : "Offline"}
          </span>
          <Button
            kind="quiet"
            icon={menuOpen ? X : Menu}
            label="Menu"
            pressed={menuOpen}
            onClick={() => setMenuOpen(!menuOpen)}
          />
        </div>
        <GraphPicker />
        <nav aria-label="Pages">
          {pages.map((entry) => (
            <>
              {entry.heading && <span class="heading">{entry.heading}</span>}
              <a
                href={link(entry.path)}
                aria-current={entry === page ? "page" : undefined}
                onClick={() => setMenuOpen(false)}
              >
                <entry.icon size={16} />
                {entry.title}
              </a>
            </>
          ))}
        </nav>
        <Account />
      </header>
      <main ref={main} tabIndex={-1}>
        {!online.value && (
          <Notice tone="warn" title="The connection is lost">
            What you see may be stale. The console keeps trying, and will catch up by itself.
          </Notice>
        )}
        {!restricted && !holds("viewer") && (
          <Notice tone="warn" title={`You no longer have a grant on ${current}`}>
            Pick another graph, or ask its owner for one.
          </Notice>
        )}
        {page && <Guarded key={`${page.path} ${current}`} page={page} />}
      </main>
      <Inspector />
    </div>
  );
}
