// One subscription, kept ready to draw: its rows in order, which of them just moved, and its latest deltas.
import { signal } from "@preact/signals";

import { sortKeys, type Change, type Graph, type Subscription, type UnverifiedReason } from "../client.js";
import { rowOrder, rowText, type Row } from "../iql/values.js";
import type { Mark } from "../ui/table.js";

export interface FeedEntry {
  /** Rises with time, across all watches. */
  id: number;
  at: number;
  kind: Change["kind"];
  revision: number;
  /** The first few of each side. */
  moved: { mark: Mark; row: Row }[];
  entered: number;
  left: number;
}

export interface WatchView {
  status: "starting" | "live" | "stale" | "failed";
  reason?: UnverifiedReason;
  error?: unknown;
  warnings: readonly string[];
  columns: readonly string[];
  /** With those that have just left. */
  rows: readonly Row[];
  marks: ReadonlyMap<Row, Mark>;
  /** The rows of the answer. */
  size: number;
  revision: number;
  /** Newest first. */
  feed: FeedEntry[];
}

export const FEED_MAX = 100;
const FEED_ROWS_MAX = 6;
const DRAW_MS = 60;
/** The latest delta's marks stay until another comes. */
const MARK_MS = 4000;

let entries = 0;

export class Watch {
  readonly view = signal<WatchView>({
    status: "starting",
    warnings: [],
    columns: [],
    rows: [],
    marks: new Map(),
    size: 0,
    revision: 0,
    feed: [],
  });
  /** Settles with the first answer, or its refusal. */
  readonly started: Promise<unknown>;
  private readonly subscription: Subscription;
  /** What the next drawing shows. Changes gather here, since they can come far faster than frames. */
  private next = this.view.peek();
  /** A row keeps its identity while it is shown, and the table follows that. */
  private readonly shown = new Map<string, Row>();
  private readonly marks = new Map<Row, { mark: Mark; at: number; entry: number }>();
  private arrived: Row[] = [];
  private latestMove = 0;
  private drawTimer?: ReturnType<typeof setTimeout>;
  private fadeTimer?: ReturnType<typeof setTimeout>;

  constructor(
    graph: Graph,
    readonly query: string,
  ) {
    this.subscription = graph.subscribe(query);
    const first = this.subscription.next();
    this.started = first;
    this.follow(first).catch((error: unknown) => {
      this.next = { ...this.next, status: "failed", error };
      this.draw();
    });
  }

  /** The answer alone, in order. */
  answer(): Row[] {
    const { rows, marks } = this.view.peek();
    return rows.filter((row) => marks.get(row) !== "left");
  }

  close(): void {
    clearTimeout(this.drawTimer);
    clearTimeout(this.fadeTimer);
    void this.subscription.close();
  }

  private async follow(first: Promise<IteratorResult<Change, undefined>>): Promise<void> {
    for (let step = await first; !step.done; step = await this.subscription.next()) {
      this.apply(step.value);
      if (step.value.kind === "snapshot") this.draw();
      else this.drawTimer ??= setTimeout(() => this.draw(), DRAW_MS);
    }
  }

  private apply({ kind, revision, verified, reason, warnings, inserted, retracted }: Change): void {
    const [id, at] = [++entries, Date.now()];
    const moved: FeedEntry["moved"] = [];
    for (const [mark, rows] of [
      ["left", retracted],
      ["entered", inserted],
    ] as const) {
      rows.forEach((values, i) => {
        const key = rowText(values);
        const row = this.shown.get(key) ?? values;
        if (!this.shown.has(key)) this.arrived.push(row);
        this.shown.set(key, row);
        if (kind === "snapshot") return;
        this.marks.set(row, { mark, at, entry: (this.latestMove = id) });
        if (i < FEED_ROWS_MAX) moved.push({ mark, row });
      });
    }
    const entry = { id, at, kind, revision, moved, entered: inserted.length, left: retracted.length };
    this.next = {
      ...this.next,
      status: verified ? "live" : "stale",
      reason,
      revision,
      warnings: kind === "snapshot" || kind === "resync" ? warnings : [],
      columns: this.subscription.columns,
      size: this.next.size + inserted.length - retracted.length,
      feed: [entry, ...this.next.feed.slice(0, FEED_MAX - 1)],
    };
  }

  private draw(): void {
    clearTimeout(this.drawTimer);
    clearTimeout(this.fadeTimer);
    this.drawTimer = undefined;
    const [marks, gone, now] = [new Map<Row, Mark>(), new Set<Row>(), Date.now()];
    let fading = false;
    for (const [row, { mark, at, entry }] of this.marks) {
      if (entry === this.latestMove || now - at < MARK_MS) {
        marks.set(row, mark);
        fading ||= entry !== this.latestMove;
        continue;
      }
      this.marks.delete(row);
      if (mark === "left" && this.shown.delete(rowText(row))) gone.add(row);
    }
    let { rows } = this.next;
    if (this.arrived.length > 0) {
      // The old rows are one sorted run, which the sort merges in a single pass.
      rows = rows.concat(this.arrived).sort(rowOrder(sortKeys(this.query, this.next.columns)));
      this.arrived = [];
    }
    if (gone.size > 0) rows = rows.filter((row) => !gone.has(row));
    this.view.value = this.next = { ...this.next, rows, marks };
    if (fading) this.fadeTimer = setTimeout(() => this.draw(), MARK_MS / 4);
  }
}
