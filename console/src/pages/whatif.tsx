import { Check, FlaskConical } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import { PreconditionFailedError, type Result } from "../client.js";
import { Editor } from "../iql/editor.js";
import { errorFindings } from "../iql/findings.js";
import { isWrite, statementsOf } from "../iql/program.js";
import { confirmed } from "../parts/confirm.js";
import { suggestedQueries } from "../parts/suggestions.js";
import { pins } from "../state/live.js";
import { mayCommit } from "../state/rights.js";
import { commit, preview, trialQuery, trialWrites, type Trial } from "../state/trial.js";
import { Badge, Button, Empty, Notice, Page } from "../ui/controls.js";
import { count, number } from "../ui/format.js";
import { useTask } from "../ui/hooks.js";
import { Problem, Warnings } from "../ui/problem.js";
import { Table } from "../ui/table.js";

function Effect({ trial, outdated }: { trial: Trial; outdated: boolean }): JSX.Element {
  const { writes, result, marks } = trial;
  const task = useTask<Result>();
  const rows = useMemo(() => [...marks.keys()], [marks]);
  const columns = useMemo(() => result.columns.slice(1), [result]);
  const entering = rows.filter((row) => marks.get(row) === "entered").length;
  const changes = statementsOf(writes).filter(isWrite);
  const offered = changes.length > 0 && mayCommit(changes) && !outdated && !task.value && task.error === undefined;
  return (
    <>
      <header class="bar">
        <h2>Effect</h2>
        <Badge tone="good">{number(entering)} would enter</Badge>
        <Badge tone="bad">{number(rows.length - entering)} would leave</Badge>
        <span class="muted push" role="status">
          {count(result.inserted, "fact")} in, {number(result.deleted)} out · tried on revision{" "}
          {number(result.revision ?? 0)}
        </span>
        {offered && (
          <Button
            kind="primary"
            icon={Check}
            busy={task.busy}
            onClick={() => confirmed(writes, () => task.run(() => commit(trial)))}
          >
            Commit
          </Button>
        )}
      </header>
      {task.value ? (
        <Notice tone="good">Committed as revision {number(task.value.revision ?? 0)}.</Notice>
      ) : (
        outdated && <Notice tone="neutral">You have edited the text since this preview.</Notice>
      )}
      {task.error instanceof PreconditionFailedError ? (
        <Notice tone="warn" title="Nothing was committed">
          The graph has changed since this preview. Preview again to see the effect as it is now.
        </Notice>
      ) : (
        <Problem error={task.error} />
      )}
      <Warnings warnings={result.warnings} />
      {result.truncated && <Notice tone="warn">These are the first of {count(result.totalCount, "change")}.</Notice>}
      <Table
        label="Rows that would enter and leave"
        columns={columns}
        rows={rows}
        markOf={(row) => marks.get(row)}
        empty="The answer would stay as it is."
      />
    </>
  );
}

export function WhatIf(): JSX.Element {
  const task = useTask<Trial>();
  const writes = trialWrites.value;
  const suggested = pins.value[0]?.query ?? suggestedQueries()[0];
  const query = trialQuery.value.trim() || (suggested ?? "");
  const ready = writes.trim() !== "";
  const start = (): void => void (ready && task.run((signal) => preview(writes, query, signal)));
  const findings = useMemo(
    () => errorFindings(writes, task.error).filter(({ line }) => line <= writes.split("\n").length),
    [task.error],
  );
  const trial = task.value;
  return (
    <Page title="What if" about="Try a write on a fork of the graph. Nothing changes until you commit it.">
      <section class="card padded stack" aria-label="Trial">
        <div class="field">
          <span>If I wrote</span>
          <Editor
            label="Writes to try"
            value={writes}
            onChange={(text) => (trialWrites.value = text)}
            onRun={start}
            findings={findings}
            placeholder='+fact("a") or -fact("b"), one on each line'
            autoFocus
          />
        </div>
        <div class="field">
          <span>what would happen to</span>
          <div class="ask">
            <Editor
              key={suggested}
              label="Query to compare"
              size="field"
              value={trialQuery.value}
              onChange={(text) => (trialQuery.value = text)}
              onRun={start}
              placeholder={suggested ?? "?relation(X, Y)"}
            />
            <Button kind="primary" icon={FlaskConical} busy={task.busy} disabled={!ready} onClick={start}>
              Preview
            </Button>
            {task.busy && <Button onClick={task.reset}>Cancel</Button>}
          </div>
        </div>
      </section>
      <section class="card grow tall" aria-label="Effect" aria-busy={task.busy}>
        <Problem error={task.error} />
        {trial ? (
          <Effect key={trial} trial={trial} outdated={trial.writes !== writes || trial.query !== query} />
        ) : (
          task.error === undefined && (
            <Empty icon={FlaskConical} title="Look before you write">
              <p>The rows that would enter and leave the answer appear here. Rules can be tried too.</p>
            </Empty>
          )
        )}
      </section>
    </Page>
  );
}
