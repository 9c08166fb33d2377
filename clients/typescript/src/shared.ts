/** Live queries that many readers share, each as a value that is replaced when it changes. It knows no framework. */
import { ConnectionFailedError } from "./errors.js";
import type { Graph } from "./graph.js";
import type { Queryable } from "./relation.js";
import { type Backoff, backOff } from "./settings.js";

export interface LiveQuery<Row> {
  /** A row that has not changed stays the same object, and so does the array if none has. */
  readonly rows: readonly Row[];
  /** Neither an answer nor an error has come yet. */
  readonly loading: boolean;
  /** The rows may be out of date, as while the connection is down. */
  readonly stale: boolean;
  /** Why there are no rows. If no server could be reached, it is tried again. */
  readonly error: Error | undefined;
}

export const LOADING: LiveQuery<never> = { rows: [], loading: true, stale: false, error: undefined };
export const IDLE: LiveQuery<never> = { ...LOADING, loading: false };

/** Ends a turn after its last holder has left, so that one who leaves and comes straight back finds it still there. */
export class Lease {
  private readonly ending = new AbortController();
  readonly signal = this.ending.signal;
  private holders = 0;

  /** Returns the function that lets go. */
  hold(): () => void {
    this.holders++;
    return () => {
      if (--this.holders === 0) setTimeout(() => this.holders === 0 && this.ending.abort());
    };
  }
}

class SharedQuery extends Lease {
  state: LiveQuery<unknown> = LOADING;
  readonly readers = new Set<() => void>();

  async follow(graph: Graph, query: Queryable, backoff: Backoff): Promise<void> {
    for (let failures = 0; !this.signal.aborted; failures++) {
      try {
        return await this.followOnce(graph, query);
      } catch (error) {
        // Rows that were refused, or whose login was, must not stay on the screen.
        this.show({ ...IDLE, error: error as Error });
        const unreachable = error instanceof ConnectionFailedError && error.code !== "closed";
        if (!unreachable || failures >= backoff.tries) return;
      }
      await backOff(backoff, failures, this.signal);
    }
  }

  private async followOnce(graph: Graph, query: Queryable): Promise<void> {
    const subscription = graph.subscribe(query);
    const close = (): void => void subscription.close();
    this.signal.addEventListener("abort", close);
    try {
      for await (const { verified } of subscription) {
        const [before, now] = [this.state.rows, subscription.rows];
        const same = before.length === now.length && before.every((row, index) => row === now[index]);
        this.show({ ...IDLE, rows: same ? before : now, stale: !verified });
      }
    } finally {
      this.signal.removeEventListener("abort", close);
    }
  }

  private show(state: LiveQuery<unknown>): void {
    this.state = state;
    for (const reader of this.readers) reader();
  }
}

export class SharedQueries {
  private readonly queries = new Map<string, SharedQuery>();

  constructor(
    readonly graph: Graph,
    private readonly backoff: Backoff,
  ) {}

  state(key: string): LiveQuery<unknown> {
    return this.queries.get(key)?.state ?? LOADING;
  }

  /** Queries with one `key` must give the same rows. Returns the function that stops the calls to `reader`. */
  watch(key: string, query: Queryable, reader: () => void): () => void {
    const shared = this.queries.get(key) ?? this.start(key, query);
    const release = shared.hold();
    shared.readers.add(reader);
    return () => {
      shared.readers.delete(reader);
      release();
    };
  }

  private start(key: string, query: Queryable): SharedQuery {
    const shared = new SharedQuery();
    this.queries.set(key, shared);
    shared.signal.addEventListener("abort", () => this.queries.delete(key));
    void shared.follow(this.graph, query, this.backoff);
    return shared;
  }
}
