// A relation's rows, a page at a time or as a picture.
import { ChevronLeft, ChevronRight, RefreshCw } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import type { Result, SortKey } from "../../client.js";
import { DataPicture, PICTURE_ROWS_MAX } from "../../parts/data-picture.js";
import { queryOf, variablesOf, type Relation } from "../../state/catalog.js";
import { explainRow } from "../../state/explain.js";
import { current } from "../../state/session.js";
import { Button, Loading } from "../../ui/controls.js";
import { count, duration, number } from "../../ui/format.js";
import { useLoad } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import { Table } from "../../ui/table.js";

const PAGE_ROWS = 100;
/** A page costs a pass over the relation, so only a small one is read again whenever its size changes. */
const FOLLOWED_FACTS_MAX = 10_000;
const BY_FIRST_COLUMN: SortKey = { column: 0, descending: false };

function read(relation: Relation, sort: SortKey, most: number, skipped: number, signal: AbortSignal): Promise<Result> {
  const terms = variablesOf(relation).map((name, column) =>
    column === sort.column ? `${name}:${sort.descending ? "desc" : "asc"}` : name,
  );
  return current().work.execute(`?${relation.name}(${terms.join(", ")}), limit(${most}, ${skipped})`, {}, { signal });
}

export function Rows({ relation }: { relation: Relation }): JSX.Element {
  const [sort, setSort] = useState<SortKey>();
  const [wanted, setWanted] = useState(0);
  const page = useLoad(
    async (signal) => ({
      skipped: wanted,
      ...(await read(relation, sort ?? BY_FIRST_COLUMN, PAGE_ROWS, wanted, signal)),
    }),
    [sort, wanted, relation.clauses.join(), queryOf(relation), Math.min(relation.facts, FOLLOWED_FACTS_MAX)],
  );
  useEffect(() => setSort(undefined), [relation.arity]);
  const total = page.value?.totalCount;
  useEffect(() => {
    if (total !== undefined && wanted >= total) setWanted(Math.max(0, Math.ceil(total / PAGE_ROWS) - 1) * PAGE_ROWS);
  }, [total]);
  if (!page.value) return page.error === undefined ? <Loading /> : <Problem error={page.error} />;
  const { columns, rows, skipped, totalCount, executionTimeMs, timings } = page.value;
  return (
    <>
      <Table
        key={skipped}
        label={`Rows of ${relation.name}`}
        columns={columns}
        rows={rows}
        onPick={relation.warmth && ((row) => explainRow(queryOf(relation), columns, row))}
        paged={{ sort, skipped, onSort: (next) => (setSort(next), setWanted(0)) }}
      />
      <footer class="bar subtle">
        <span class="muted" role="status">
          {rows.length > 0 && rows.length < totalCount && `${number(skipped + 1)}–${number(skipped + rows.length)} of `}
          {count(totalCount, "row")} · {duration(timings ? timings.totalUs / 1000 : executionTimeMs)}
        </span>
        <div class="actions push">
          <Button kind="quiet" icon={RefreshCw} label="Read again" busy={page.busy} onClick={page.again} />
          <Button
            icon={ChevronLeft}
            label="Previous page"
            disabled={wanted === 0}
            onClick={() => setWanted(wanted - PAGE_ROWS)}
          />
          <Button
            icon={ChevronRight}
            label="Next page"
            disabled={wanted + PAGE_ROWS >= totalCount}
            onClick={() => setWanted(wanted + PAGE_ROWS)}
          />
        </div>
      </footer>
    </>
  );
}

export function Picture({ relation }: { relation: Relation }): JSX.Element {
  const { value, error } = useLoad(
    (signal) => read(relation, BY_FIRST_COLUMN, PICTURE_ROWS_MAX, 0, signal),
    [queryOf(relation)],
  );
  if (!value) return error === undefined ? <Loading /> : <Problem error={error} />;
  return <DataPicture columns={value.columns} rows={value.rows} total={value.totalCount} />;
}
