// A grid that draws only the rows in view, so its cost does not grow with their number.
import { ArrowDown, ArrowUp } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useId, useMemo, useRef, useState } from "preact/hooks";

import type { SortKey, Value } from "../client.js";
import { isNumber, plainText, rowOrder, type Row } from "../iql/values.js";
import { number, shortened } from "./format.js";
import { useSize } from "./hooks.js";

export type Mark = "entered" | "left";

export const SIGNS: Record<Mark, string> = { entered: "+", left: "−" };

interface Props {
  label: string;
  columns: readonly string[];
  rows: readonly Row[];
  markOf?: (row: Row) => Mark | undefined;
  onPick?: (row: Row) => void;
  /** For rows that are one page of many: their owner sorts them, and says how many come before. */
  paged?: { sort?: SortKey; onSort: (sort?: SortKey) => void; skipped: number };
  empty?: ComponentChildren;
}

export const ROW_PX = 30;
const CHARACTER_PX = 7.6;
const SPARE_ROWS = 10;
const SAMPLED_ROWS = 200;
/** Browsers cut an element off at some 17 million pixels. Past this, a pixel of scrolling moves further. */
const TALLEST_PX = 15_000_000;

function measure(columns: readonly string[], rows: readonly Row[]): { width: number; numeric: boolean }[] {
  const stride = Math.ceil(rows.length / SAMPLED_ROWS);
  const sample = Array.from(
    { length: Math.min(rows.length, SAMPLED_ROWS) },
    (_, i) => rows[Math.min(i * stride, rows.length - 1)],
  );
  return columns.map((name, column) => {
    const values = sample.map((row) => row?.[column] ?? null).filter((value) => value !== null);
    const characters = Math.max(name.length + 3, 8, ...values.map((value) => plainText(value).length));
    return {
      width: Math.ceil(Math.min(characters, 64) * CHARACTER_PX) + 26,
      numeric: values.length > 0 && values.every(isNumber),
    };
  });
}

function Cell({ value, numeric }: { value: Value; numeric?: boolean }): JSX.Element {
  const text = plainText(value);
  const kind = value === null || value === "" ? "nothing" : typeof value === "string" ? "" : "literal";
  return (
    <div
      role="gridcell"
      class={`${kind}${numeric ? " right" : ""}`}
      title={text.length > 24 ? shortened(text, 2000) : undefined}
    >
      {value === "" ? '""' : shortened(text, 300).replaceAll("\n", "↵")}
    </div>
  );
}

export function Table({ label, columns, rows, markOf, onPick, paged, empty }: Props): JSX.Element {
  const id = useId();
  const grid = useRef<HTMLDivElement>(null);
  const { height } = useSize(grid);
  const [scrolled, setScrolled] = useState(0);
  const [ownSort, setOwnSort] = useState<SortKey>();
  const [activeRow, setActiveRow] = useState<Row>();
  const sort = paged ? paged.sort : ownSort;
  const shown = useMemo(() => (ownSort ? rows.toSorted(rowOrder([ownSort])) : rows), [rows, ownSort]);
  const layout = useMemo(() => measure(columns, rows), [columns, rows]);
  const active = useMemo(() => (activeRow ? shown.indexOf(activeRow) : -1), [shown, activeRow]);

  const inView = Math.max(1, Math.floor(height / ROW_PX) - 1);
  const bodyPx = Math.min(shown.length * ROW_PX, TALLEST_PX);
  const stretch = bodyPx < TALLEST_PX ? 1 : ((shown.length + 1) * ROW_PX - height) / (bodyPx + ROW_PX - height);
  const top = Math.min(scrolled, bodyPx);
  const first = Math.max(0, Math.floor((top * stretch) / ROW_PX) - SPARE_ROWS);
  const skipped = paged?.skipped ?? 0;
  const gutter = markOf ? 32 : number(skipped + shown.length).length * CHARACTER_PX + 24;
  const template = `${gutter}px ${layout.map(({ width }) => `${width}px`).join(" ")} minmax(${onPick ? 56 : 0}px, 1fr)`;

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.target !== grid.current || !grid.current) return;
    if (event.key === "Enter" && activeRow && active >= 0) onPick?.(activeRow);
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: inView, PageUp: -inView, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (step === undefined) return;
    event.preventDefault();
    const next = Math.max(0, Math.min(shown.length - 1, active + step));
    setActiveRow(shown[next]);
    const [least, most] = [((next + 2) * ROW_PX - height) / stretch, (next * ROW_PX) / stretch];
    grid.current.scrollTop = Math.min(Math.max(grid.current.scrollTop, least), most);
  };

  const heading = (name: string, column: number): JSX.Element => {
    const own = sort?.column === column ? sort : undefined;
    const next = own?.descending ? undefined : { column, descending: own !== undefined };
    return (
      <div
        role="columnheader"
        class={layout[column]?.numeric ? "right" : ""}
        aria-sort={own && (own.descending ? "descending" : "ascending")}
      >
        <button type="button" title={`Sort by ${name}`} onClick={() => (paged?.onSort ?? setOwnSort)(next)}>
          <span>{name}</span>
          {own && (own.descending ? <ArrowDown size={13} /> : <ArrowUp size={13} />)}
        </button>
      </div>
    );
  };

  const line = (row: Row, offset: number): JSX.Element => {
    const index = first + offset;
    const mark = markOf?.(row);
    const pick = (): void => {
      setActiveRow(row);
      if (getSelection()?.type !== "Range") onPick?.(row);
    };
    return (
      <div
        key={row}
        id={`${id}-${index}`}
        role="row"
        class={`grid-row ${mark ?? ""}`}
        aria-rowindex={index + 2}
        aria-selected={index === active}
        onClick={pick}
      >
        <div role="rowheader" aria-label={mark}>
          {!markOf ? number(skipped + index + 1) : mark ? SIGNS[mark] : <span class="unseen">unchanged</span>}
        </div>
        {row.map((value, column) => (
          <Cell value={value} numeric={layout[column]?.numeric} />
        ))}
        {onPick && (
          <div class="grid-why" aria-hidden="true">
            {mark === "left" ? "Why not?" : "Why?"}
          </div>
        )}
      </div>
    );
  };

  return (
    <div class="grid-frame">
      <div
        ref={grid}
        class={`grid${onPick ? " pickable" : ""}`}
        role="grid"
        tabIndex={0}
        aria-label={label}
        aria-description={onPick && "Arrow keys move through the rows. Enter explains one."}
        aria-rowcount={shown.length + 1}
        aria-activedescendant={active >= 0 ? `${id}-${active}` : undefined}
        style={{ "--columns": template }}
        onScroll={(event) => setScrolled(event.currentTarget.scrollTop)}
        onKeyDown={onKeyDown}
      >
        <div role="row" class="grid-row grid-head" aria-rowindex={1}>
          <div role="columnheader">
            <span class="unseen">{markOf ? "Change" : "Row"}</span>
          </div>
          {columns.map(heading)}
        </div>
        <div role="rowgroup" class="grid-body" style={{ height: bodyPx }}>
          <div role="presentation" style={{ transform: `translateY(${first * ROW_PX - top * (stretch - 1)}px)` }}>
            {shown.slice(first, first + inView + 2 * SPARE_ROWS + 2).map(line)}
          </div>
        </div>
      </div>
      {shown.length === 0 && <div class="grid-empty">{empty ?? "No rows."}</div>}
    </div>
  );
}
