import { History as HistoryIcon, Play, Square, TableProperties } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";

import { StatementFailedError, type Result } from "../client.js";
import { Editor } from "../iql/editor.js";
import { errorFindings, warningFindings } from "../iql/findings.js";
import { lastQuery, statementsOf } from "../iql/program.js";
import { confirmed } from "../parts/confirm.js";
import { DataPicture } from "../parts/data-picture.js";
import { Export } from "../parts/export.js";
import { History } from "../parts/history.js";
import { Plan } from "../parts/plan.js";
import { queryOf, relations } from "../state/catalog.js";
import { draft, edit, outcome, run, running, type Run } from "../state/query.js";
import { mayExplain } from "../state/rights.js";
import { Button, Code, Empty, Notice, Page, Tabs } from "../ui/controls.js";
import { count, duration, number } from "../ui/format.js";
import { Problem, Warnings } from "../ui/problem.js";
import { Table } from "../ui/table.js";

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ ↵" : "Ctrl ↵";
const SUGGESTIONS_MAX = 4;
const OWN_LIMIT = /\blimit\s*\(/;

function Invitation(): JSX.Element {
  const queries = relations.value
    .filter(({ arity }) => arity > 0)
    .slice(0, SUGGESTIONS_MAX)
    .map(queryOf);
  return (
    <Empty icon={TableProperties} title="The answer appears here">
      <p>
        {queries.length > 0
          ? "Write a query above, or start from one of these."
          : "Write facts, rules and a query above, and run them."}
      </p>
      <div class="chips">
        {queries.map((query) => (
          <Button onClick={() => (edit(query), void run(query))}>
            <Code text={query} />
          </Button>
        ))}
      </div>
    </Empty>
  );
}

function Answer({ program, result, elapsedMs }: Run & { result: Result }): JSX.Element {
  const { columns, rows, revision, totalCount } = result;
  const query = lastQuery(program)?.text;
  const isText = !query && columns.length === 1 && ["message", "explanation"].includes(columns[0] ?? "");
  const views = [...(isText ? ["Messages"] : ["Table", "Picture"]), ...(mayExplain() ? ["Plan"] : [])];
  const [view, setView] = useState(views[0] ?? "");
  return (
    <>
      <header class="bar">
        <Tabs label="Views of the answer" names={views} current={view} onPick={setView} />
        <span class="muted push" role="status">
          {!isText && `${count(rows.length, "row")} · `}
          {duration(elapsedMs)}
          {revision !== undefined && ` · revision ${number(revision)}`}
        </span>
        {!isText && (
          <div class="actions">
            <Export name="answer" columns={columns} rows={rows} />
          </div>
        )}
      </header>
      <Warnings warnings={result.warnings} />
      {totalCount > rows.length && !OWN_LIMIT.test(query ?? "") && (
        <Notice tone="warn">
          The server's limit cut this answer, and so its exports, to {number(rows.length)} of {count(totalCount, "row")}
          .
        </Notice>
      )}
      {view === "Messages" && (
        <pre class="scroll padded messages" tabIndex={0}>
          {rows.join("\n")}
        </pre>
      )}
      {view === "Table" && <Table label="Answer" columns={columns} rows={rows} empty="No row matches." />}
      {view === "Picture" && <DataPicture columns={columns} rows={rows} total={totalCount} />}
      {view === "Plan" && <Plan program={program} result={result} elapsedMs={elapsedMs} />}
    </>
  );
}

function Outcome({ last }: { last: Run }): JSX.Element {
  // The statements beside a failed one may have run.
  const partial =
    last.error instanceof StatementFailedError && last.error.result.rows.length > 0 ? last.error.result : undefined;
  const result = last.result ?? partial;
  return (
    <>
      <Problem error={last.error} />
      {result && <Answer {...last} result={result} />}
    </>
  );
}

export function Query(): JSX.Element {
  const [showsHistory, setShowsHistory] = useState(false);
  const [program, last, control] = [draft.value, outcome.value, running.value];
  const statements = useMemo(() => statementsOf(program), [program]);
  const judged = last?.program === program ? last : undefined;
  const findings = useMemo(
    () => [...errorFindings(program, judged?.error), ...warningFindings(judged?.result?.warnings ?? [])],
    [judged],
  );
  const start = (): void => confirmed(draft.value, () => void run(draft.value));
  return (
    <Page
      title="Query"
      about="Write facts and rules, and ask what follows from them."
      actions={
        <Button icon={HistoryIcon} pressed={showsHistory} onClick={() => setShowsHistory(!showsHistory)}>
          History
        </Button>
      }
    >
      <div class="columns grow">
        <div class="stack grow">
          <section class="card" aria-label="Editor">
            <Editor
              label="Program"
              size="pane"
              value={program}
              onChange={edit}
              onRun={start}
              findings={findings}
              placeholder="?relation(X, Y)"
              autoFocus
            />
            <footer class="bar subtle">
              <Button
                kind="primary"
                icon={Play}
                label="Run"
                busy={control !== undefined}
                disabled={statements.length === 0}
                onClick={start}
              >
                Run<kbd>{RUN_KEYS}</kbd>
              </Button>
              {control && (
                <Button icon={Square} onClick={() => control.abort()}>
                  Cancel
                </Button>
              )}
            </footer>
          </section>
          <section class="card grow tall" aria-label="Outcome" aria-busy={control !== undefined}>
            {last ? <Outcome key={last.id} last={last} /> : <Invitation />}
          </section>
        </div>
        {showsHistory && <History />}
      </div>
    </Page>
  );
}
