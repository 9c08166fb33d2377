import { History as HistoryIcon, Trash2 } from "lucide-preact";
import type { JSX } from "preact";

import { edit, history, setHistory } from "../state/query.js";
import { Button, Code, Empty } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { date, shortened } from "../ui/format.js";

function askToClear(): void {
  ask({
    title: "Clear the history?",
    body: <p>This browser forgets the programs that you ran on this graph.</p>,
    action: "Clear",
    danger: true,
    onSubmit: () => Promise.resolve(setHistory([])),
  });
}

export function History(): JSX.Element {
  const entries = history.value;
  return (
    <section class="card history" aria-label="History">
      <header class="bar">
        <h2>History</h2>
        <div class="actions">
          {entries.length > 0 && <Button kind="quiet" icon={Trash2} label="Clear the history" onClick={askToClear} />}
        </div>
      </header>
      {entries.length === 0 ? (
        <Empty icon={HistoryIcon} title="Nothing run yet" />
      ) : (
        <ul>
          {entries.map(({ program, at, failed }) => (
            <li>
              <button type="button" onClick={() => edit(program)}>
                <Code text={shortened(program.trim(), 160)} />
                <small>
                  {date(at)}
                  {failed && <span class="bad-text"> · failed</span>}
                </small>
              </button>
            </li>
          ))}
        </ul>
      )}
    </section>
  );
}
