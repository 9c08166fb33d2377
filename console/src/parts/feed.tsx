// The deltas of some watched queries, newest first.
import { Activity } from "lucide-preact";
import type { JSX } from "preact";

import { atomsOf } from "../iql/program.js";
import { rowText } from "../iql/values.js";
import { explainRow } from "../state/explain.js";
import { mayExplain } from "../state/rights.js";
import { FEED_MAX, type FeedEntry, type Watch } from "../state/watch.js";
import { Empty } from "../ui/controls.js";
import { clock, count, number, shortened } from "../ui/format.js";
import { SIGNS } from "../ui/table.js";

function summary({ kind, entered, left }: FeedEntry): string {
  if (kind === "snapshot") return `Began with ${count(entered, "row")}.`;
  if (kind === "unverified") return "Went stale.";
  const moves = [entered > 0 && `${number(entered)} entered`, left > 0 && `${number(left)} left`]
    .filter(Boolean)
    .join(", ");
  return kind === "resync" ? (moves ? `Caught up: ${moves}.` : "Caught up.") : `${moves}.`;
}

function Entry({ watch, entry }: { watch: Watch; entry: FeedEntry }): JSX.Element {
  const hidden = entry.kind === "snapshot" ? 0 : entry.entered + entry.left - entry.moved.length;
  return (
    <li>
      <header>
        <strong class="mono" title={watch.query}>
          {atomsOf(watch.query)[0]?.relation}
        </strong>
        <small>revision {number(entry.revision)}</small>
        <small class="push">{clock(entry.at)}</small>
      </header>
      {(entry.kind !== "delta" || hidden > 0) && <small>{summary(entry)}</small>}
      {entry.moved.map(({ mark, row }) => (
        <button
          type="button"
          class={`move mono ${mark}`}
          disabled={!mayExplain()}
          onClick={() => explainRow(watch.query, watch.view.peek().columns, row)}
        >
          <span role="img" aria-label={mark}>
            {SIGNS[mark]}
          </span>{" "}
          {shortened(rowText(row), 200)}
        </button>
      ))}
      {hidden > 0 && <small>And {number(hidden)} more.</small>}
    </li>
  );
}

export function Feed({ watches }: { watches: Watch[] }): JSX.Element {
  const entries = watches
    .flatMap((watch) => watch.view.value.feed.map((entry) => ({ watch, entry })))
    .sort((a, b) => b.entry.id - a.entry.id)
    .slice(0, FEED_MAX);
  const [latest] = entries;
  return (
    <section class="card feed" aria-label="Deltas">
      <header class="bar">
        <h2>Deltas</h2>
        <span class="unseen" role="status">
          {latest && `Revision ${latest.entry.revision}: ${summary(latest.entry)}`}
        </span>
      </header>
      {latest ? (
        <ol class="scroll" tabIndex={0} aria-label="Deltas, newest first">
          {entries.map(({ watch, entry }) => (
            <Entry key={entry.id} watch={watch} entry={entry} />
          ))}
        </ol>
      ) : (
        <Empty icon={Activity} title="No deltas yet" />
      )}
    </section>
  );
}
