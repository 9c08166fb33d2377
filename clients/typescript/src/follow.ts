/** Keeps answers in step with the server: subscribes, checks each push, and subscribes again when one cannot be trusted. */
import type { Difference, HeldAnswer } from "./answer.js";
import type { Request } from "./call.js";
import { Joiner } from "./chunks.js";
import type { Connection } from "./connection.js";
import { ConnectionLostError, EntailError, ProtocolError, QueryError } from "./errors.js";
import type { DeltaFrame, Frame, ResultFrame, SnapshotFrame } from "./frames.js";
import { Inbox } from "./inbox.js";
import { programRequest } from "./requests.js";
import { warningsOf } from "./result.js";
import { backOff } from "./settings.js";

export type UnverifiedReason =
  | "lagging"
  | "connection_lost"
  | "seq_gap"
  | "broken_stream"
  | "subscription_reset"
  | "subscription_error"
  | "slow_consumer";

export interface ChangeHeader {
  /**
   * `snapshot` comes first, with every row. `delta` follows commits. After `unverified` the rows may be stale, until
   * a `resync` gives their difference from the answer now. If the reason is `lagging`, deltas go on meanwhile, and are not
   * `verified`. Applying both lists is right for every kind.
   */
  readonly kind: "snapshot" | "delta" | "unverified" | "resync";
  /** The state of the graph that the rows show, once this is applied. */
  readonly revision: number;
  /** The delta's number since the server last sent the whole answer, which has 0. */
  readonly seq: number;
  readonly verified: boolean;
  readonly reason: UnverifiedReason | undefined;
  /** With a snapshot or a resync: likely mistakes in the query. */
  readonly warnings: readonly string[];
}

export interface Step extends ChangeHeader {
  /** One for each answer. */
  readonly differences: Difference<unknown>[];
}

type Arrival = { frame: Frame } | { doubt: UnverifiedReason } | { end: EntailError | undefined };

/** Past this many frames that wait for the reader, it is cheaper to ask for the answer again. */
const MOST_WAITING = 1024;

/** One life of a subscription on the server. Each has a name of its own, so no push can be taken for another's. */
class Registration {
  readonly name: string;
  readonly inbox = new Inbox<Arrival>();
  private waiting = 0;
  private alive = true;

  constructor(
    private readonly connection: Connection,
    private readonly signal: AbortSignal,
  ) {
    this.name = connection.uniqueName("s");
    signal.addEventListener("abort", this.abort);
    connection.listeners.set(this.name, {
      push: (frame) => this.push(frame),
      lost: () => {
        this.alive = false;
        this.inbox.put({ doubt: "connection_lost" });
      },
      ended: (end) => this.inbox.put({ end }),
    });
  }

  async take(): Promise<Arrival> {
    const arrival = await this.inbox.take();
    if ("frame" in arrival && !isPart(arrival.frame)) this.waiting = Math.max(0, this.waiting - 1);
    return arrival;
  }

  release(): void {
    this.signal.removeEventListener("abort", this.abort);
    if (!this.connection.listeners.delete(this.name) || !this.connection.connected) return;
    // A name that the server does not have is refused, which is as good.
    this.connection.request(programRequest(`.unsubscribe ${this.name}`)).catch(() => undefined);
  }

  private readonly abort = (): void => {
    this.inbox.clear();
    this.inbox.put({ end: undefined });
  };

  private push(frame: Frame): void {
    if (!this.alive) return;
    if (isPart(frame) || ++this.waiting <= MOST_WAITING) return this.inbox.put({ frame });
    this.alive = false;
    this.inbox.clear();
    this.inbox.put({ doubt: "slow_consumer" });
  }
}

function isPart({ type }: Frame): boolean {
  return type.endsWith("_start") || type.endsWith("_chunk");
}

export async function* follow(
  connection: Connection,
  subscribe: (name: string) => Request,
  answers: readonly HeldAnswer<unknown>[],
  signal: AbortSignal,
): AsyncGenerator<Step, undefined> {
  const { backoff } = connection.settings;
  let last: Step | undefined;
  // Tries since the last delta, so that a server that spoils each new subscription at once is not hammered.
  let setbacks = 0;
  let failures = 0;
  while (!signal.aborted) {
    if (setbacks++ > 1) await backOff(backoff, setbacks - 3, signal, connection.closing.signal);
    if (signal.aborted || (connection.closed && last !== undefined)) return;
    const registration = new Registration(connection, signal);
    try {
      let reply: ResultFrame | SnapshotFrame;
      try {
        const request = subscribe(registration.name);
        reply = await connection.request({ ...request, frame: { ...request.frame, report_lag: true } }, { signal });
      } catch (error) {
        if (signal.aborted || (connection.closed && (last !== undefined || error instanceof ConnectionLostError)))
          return;
        const lost = error instanceof ConnectionLostError || error instanceof ProtocolError;
        const passing = lost || (last !== undefined && error instanceof QueryError);
        if (!passing || ++failures > backoff.tries) throw error;
        continue;
      }
      failures = 0;
      const { generation, revision } = registered(reply, answers.length);
      const tables = "results" in reply ? reply.results : [reply];
      const differences = answers.map((answer, index) =>
        answer.replace(tables[index]?.columns ?? [], tables[index]?.rows ?? []),
      );
      const kind = last === undefined ? "snapshot" : "resync";
      last = { kind, revision, seq: 0, verified: true, reason: undefined, warnings: warningsOf(reply), differences };
      yield last;

      const joiner = new Joiner(tables);
      for (;;) {
        const arrival = await registration.take();
        if ("end" in arrival && arrival.end !== undefined) throw arrival.end;
        if ("end" in arrival) return;
        if ("frame" in arrival && arrival.frame.generation !== generation) continue;
        const next: Step | UnverifiedReason | undefined =
          "doubt" in arrival ? arrival.doubt : advance(joiner, arrival.frame, last, answers);
        if (next === undefined) continue;
        if (typeof next === "string") {
          registration.release();
          last = { ...withDoubt(last, next), warnings: "frame" in arrival ? causeOf(arrival.frame) : [] };
          yield last;
          break;
        }
        if (next.kind === "delta") setbacks = 1;
        last = next;
        const moves = next.differences.some(({ inserted, retracted }) => inserted.length + retracted.length > 0);
        if (moves || next.kind !== "delta") yield next;
      }
    } finally {
      registration.release();
    }
  }
  return undefined;
}

function registered(reply: ResultFrame | SnapshotFrame, queries: number): { generation: number; revision: number } {
  const tables = "results" in reply ? reply.results.length : 1;
  if (reply.subscribed === undefined || tables !== queries)
    throw new ProtocolError("The server's reply announces no such subscription");
  return reply.subscribed;
}

function causeOf(frame: Frame): string[] {
  const fails = frame.type === "subscription_error" || frame.type === "subscription_reset";
  return fails && typeof frame.message === "string" ? [frame.message] : [];
}

/** A step that moves no row, and only raises a doubt or ends it. */
function withDoubt(last: Step, reason: UnverifiedReason | undefined): Step {
  const verified = reason === undefined;
  const differences = last.differences.map(() => ({ inserted: [], retracted: [] }));
  return { ...last, kind: verified ? "resync" : "unverified", verified, reason, warnings: [], differences };
}

/** Applies a push to all the answers or to none. It gives the step, a reason to subscribe again, or nothing while chunks are to come. */
function advance(
  joiner: Joiner,
  part: Frame,
  last: Step,
  answers: readonly HeldAnswer<unknown>[],
): Step | UnverifiedReason | undefined {
  if (part.type === "subscription_reset" || part.type === "subscription_error") return part.type;
  if (part.type === "subscription_stale") return withDoubt(last, "lagging");
  if (part.type === "subscription_caught_up") return withDoubt(last, undefined);
  let delta: DeltaFrame | undefined;
  try {
    delta = joiner.feed(part) as DeltaFrame | undefined;
  } catch (error) {
    if (error instanceof ProtocolError) return "broken_stream";
    throw error;
  }
  if (!delta?.type.endsWith("_delta")) return undefined;
  if (delta.seq !== last.seq + 1) return "seq_gap";
  const members = delta.members ?? [delta];
  const sound = members.length === answers.length && members.every((member, index) => answers[index]?.fits(member));
  if (!sound || !(delta.revision > last.revision)) return "broken_stream";
  const differences = members.flatMap((member, index) => answers[index]?.apply(member) ?? []);
  return {
    kind: "delta",
    revision: delta.revision,
    seq: delta.seq,
    verified: last.verified,
    reason: last.reason,
    warnings: [],
    differences,
  };
}
