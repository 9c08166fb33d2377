import { FlaskConical, History as HistoryIcon, Pin, Play, Square, TableProperties } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";

import { StatementFailedError, TruncatedError, type Result } from "../client.js";
import { Editor } from "../iql/editor.js";
import { errorFindings, warningFindings } from "../iql/findings.js";
import { isQuery, isWrite, lastQuery, statementsOf, textOf } from "../iql/program.js";
import type { Row } from "../iql/values.js";
import { confirmed } from "../parts/confirm.js";
import { DataPicture } from "../parts/data-picture.js";
import { Export } from "../parts/export.js";
import { History } from "../parts/history.js";
import { Plan } from "../parts/plan.js";
import { ProofTree } from "../parts/proof.js";
import { Suggestions } from "../parts/suggestions.js";
import { relations } from "../state/catalog.js";
import { explainRow } from "../state/explain.js";
import { pinAndShow } from "../state/live.js";
import { draft, edit, outcome, run, running, type Run } from "../state/query.js";
import { mayExplain } from "../state/rights.js";
import { openTrial } from "../state/trial.js";
import { Button, Empty, Notice, Page, Tabs } from "../ui/controls.js";
import { count, duration, number } from "../ui/format.js";
import { Problem, Warnings } from "../ui/problem.js";
import { Table } from "../ui/table.js";

const RUN_KEYS = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘ ↵" : "Ctrl ↵";
const PROOFS_MAX = 20;

function Invitation(): JSX.Element {
  return (
    <Empty icon={TableProperties} title="The answer appears here">
      <p>
        {relations.value.length > 0
          ? "Write a query above, or start from one of these."
          : "Write facts, rules and a query above, and run them."}
      </p>
      <Suggestions onPick={(query) => (edit(query), void run(query))} />
    </Empty>
  );
}

function Answer({ program, result, elapsedMs, error }: Run & { result: Result }): JSX.Element {
  const isCut = error instanceof TruncatedError;
  const { columns, rows, revision, totalCount, proofs, provenance } = result;
  const query = lastQuery(program)?.text;
  const isText = !query && columns.length === 1 && ["message", "explanation"].includes(columns[0] ?? "");
  const views = [
    ...(proofs.length > 0 ? ["Proof"] : []),
    ...(isText ? ["Messages"] : ["Table", "Picture"]),
    ...(mayExplain() ? ["Plan"] : []),
  ];
  // Proofs see no session data, so they would contradict an answer that rests on some.
  const explain = query && mayExplain() && !provenance ? (row: Row) => explainRow(query, columns, row) : undefined;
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
        {!isText && !isCut && (
          <div class="actions">
            <Export name="answer" columns={columns} rows={() => rows} />
          </div>
        )}
      </header>
      <Warnings warnings={result.warnings} />
      {provenance && (
        <Notice tone="neutral">This answer rests on session facts or rules, which proofs and pins do not see.</Notice>
      )}
      {view === "Proof" && (
        <div class="scroll padded stack">
          {proofs.slice(0, PROOFS_MAX).map((proof) => (
            <ProofTree proof={proof} />
          ))}
          {proofs.length > PROOFS_MAX && (
            <p class="muted">
              These are the first {PROOFS_MAX} of {count(proofs.length, "proof")}.
            </p>
          )}
        </div>
      )}
      {view === "Messages" && (
        <pre class="scroll padded messages" tabIndex={0}>
          {rows.join("\n")}
        </pre>
      )}
      {view === "Table" && (
        <Table label="Answer" columns={columns} rows={rows} onPick={explain} empty="No row matches." />
      )}
      {view === "Picture" && <DataPicture columns={columns} rows={rows} total={totalCount} />}
      {view === "Plan" && <Plan program={program} result={result} elapsedMs={elapsedMs} />}
    </>
  );
}

function Outcome({ last }: { last: Run }): JSX.Element {
  // The statements beside a failed one may have run.
  const partial =
    last.error instanceof StatementFailedError && last.error.result.rows.length > 0 ? last.error.result : undefined;
  const result = last.result ?? (last.error instanceof TruncatedError ? last.error.result : partial);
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
  const query = statements.findLast(isQuery)?.text;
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
                busy={control !== undefined}
                disabled={statements.length === 0}
                onClick={start}
              >
                Run <kbd>{RUN_KEYS}</kbd>
              </Button>
              {control && (
                <Button icon={Square} onClick={() => control.abort()}>
                  Cancel
                </Button>
              )}
              <div class="actions push">
                {statements.some(isWrite) && mayExplain() && (
                  <Button
                    icon={FlaskConical}
                    hint="See what these writes would change"
                    onClick={() => openTrial(textOf(statements.filter((statement) => !isQuery(statement))), query)}
                  >
                    What if
                  </Button>
                )}
                {query && (
                  <Button icon={Pin} hint="Follow this query's answer as it changes" onClick={() => pinAndShow(query)}>
                    Pin
                  </Button>
                )}
              </div>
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
