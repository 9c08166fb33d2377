import type { ComponentChildren, JSX } from "preact";

import type { UnverifiedReason } from "../client.js";
import { explainRow } from "../state/explain.js";
import { mayExplain } from "../state/rights.js";
import type { Watch, WatchView } from "../state/watch.js";
import { Badge, Code, Loading, Notice, type Tone } from "../ui/controls.js";
import { count, number, shortened } from "../ui/format.js";
import { Problem, Warnings } from "../ui/problem.js";
import { ROW_PX, Table } from "../ui/table.js";

const STATUSES: Record<WatchView["status"], [string, Tone]> = {
  starting: ["Starting", "neutral"],
  live: ["Live", "good"],
  stale: ["Stale", "warn"],
  failed: ["Stopped", "bad"],
};
const CAUSES: Partial<Record<UnverifiedReason, string>> = {
  lagging: "The server is over a second behind, and is catching up.",
  connection_lost: "The connection is lost.",
  subscription_error: "The answer has outgrown a limit, its rules fail, or you may no longer read it.",
  slow_consumer: "Changes came faster than this page could take them.",
};
const [ROWS_MIN, ROWS_MAX] = [4, 12];

/** A watched query's answer, with the rows that enter and leave it marked. */
export function LiveAnswer({ watch, actions }: { watch: Watch; actions?: ComponentChildren }): JSX.Element {
  const { status, reason, error, warnings, columns, rows, marks, size, revision } = watch.view.value;
  const [word, tone] = STATUSES[status];
  const answered = columns.length > 0;
  const height = (Math.min(Math.max(rows.length, ROWS_MIN), ROWS_MAX) + 1) * ROW_PX;
  return (
    <section class={`card watch ${status}`} aria-label={watch.query}>
      <header class="bar">
        <h2>
          <Code text={shortened(watch.query, 300)} />
        </h2>
        <span class="push" role="status">
          <Badge tone={tone}>{word}</Badge>
        </span>
      </header>
      {status === "stale" && (
        <Notice tone="warn">
          {(reason && CAUSES[reason]) ?? "A change may have been missed."} These rows are as of revision{" "}
          {number(revision)}, and may be stale.
        </Notice>
      )}
      <Problem error={error} />
      <Warnings warnings={warnings} />
      {status === "starting" && <Loading />}
      {answered && (
        <div class="fill" style={{ flex: "1 0 auto", height }}>
          <Table
            label={`Live answer of ${watch.query}`}
            columns={columns}
            rows={rows}
            markOf={(row) => marks.get(row)}
            onPick={mayExplain() ? (row) => explainRow(watch.query, columns, row) : undefined}
            empty="No row matches yet. One that does will appear at once."
          />
        </div>
      )}
      <footer class="bar subtle">
        <span class="muted">{answered && `${count(size, "row")} · revision ${number(revision)}`}</span>
        <div class="actions push">{actions}</div>
      </footer>
    </section>
  );
}
