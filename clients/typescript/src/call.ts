/** One request, from the call to its outcome: the deadline, cancelling, and the error contract. */
import {
  CompileError,
  type EntailError,
  ProtocolError,
  queryError,
  StatementFailedError,
  TruncatedError,
} from "./errors.js";
import type { ErrorFrame, Frame, ResultFrame, SnapshotFrame } from "./frames.js";
import { rawResult } from "./result.js";
import type { Uses, Wider } from "./uses.js";
import { type Arguments, encodeParams } from "./values.js";

export interface Request {
  readonly frame: { readonly type: string; readonly [field: string]: unknown };
  readonly params?: Arguments;
  /** More fields, as JSON text that starts with a comma. */
  readonly encoded?: string;
  /** The type of the reply that means success. */
  readonly reply: "result" | "snapshot" | "load_ack" | "pong";
  readonly writes: boolean;
  /** What errors show as their `program`. */
  readonly program?: string;
  /** What must fit the graph's declarations before it is sent. */
  readonly uses?: Uses;
  /** The same request, for relations that have gained columns. */
  readonly widened?: (wider: Wider) => Request;
  /** Part of such a check, so it goes ahead of the calls that wait. */
  readonly urgent?: boolean;
}

export interface CallHost {
  /** Asks the server to stop a call that it has been sent. */
  cancel(call: Call): void;
  enqueue(call: Call): void;
  /** Has the graph's declarations read again before the next check. */
  forget(): void;
}

/** The server closes the socket at a message of over 16 MiB, which would fail the other calls too. */
const MOST_BYTES = 16 * 2 ** 20 - 1024;
const GRACE_MS = 2000;
const RATE_LIMIT_PAUSE_MS = 1000;

function bodyOf({ frame, params = {}, encoded = "" }: Request): string {
  const values = Object.keys(params).length > 0 ? `,"params":${encodeParams(params)}` : "";
  const body = JSON.stringify(frame).slice(0, -1) + values + encoded;
  if (body.length > MOST_BYTES / 3 && new TextEncoder().encode(body).length > MOST_BYTES) {
    throw new CompileError("The request is larger than the 16 MiB that a message may have");
  }
  return body;
}

export class Call {
  readonly outcome: Promise<Frame>;
  /** The id under which the server holds it now. */
  id: string | undefined;
  settled = false;
  private body: string;
  private readonly deadline: number;
  private readonly timers: ReturnType<typeof setTimeout>[] = [];
  private stopped: "deadline_exceeded" | "cancelled" | undefined;
  private retried = false;
  private readonly original: Request;
  /** A refusal that stands unless the request, once it is fitted anew, differs from what was sent. */
  private doubted: { error: EntailError; program: string | undefined } | undefined;
  private resolve!: (frame: Frame) => void;
  private reject!: (error: Error) => void;
  private readonly abort = (): void => this.stop("cancelled");

  constructor(
    public request: Request,
    private readonly host: CallHost,
    timeoutMs: number,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.original = request;
    this.body = bodyOf(request);
    this.outcome = new Promise((resolve, reject) => Object.assign(this, { resolve, reject }));
    this.deadline = performance.now() + timeoutMs;
    this.timers.push(setTimeout(() => this.stop("deadline_exceeded"), timeoutMs));
    signal?.addEventListener("abort", this.abort);
    if (signal?.aborted) this.abort();
  }

  /** Its relations fit, and this is the request to send. */
  approve(fitted: Request): void {
    if (this.doubted && fitted.program === this.doubted.program) return this.fail(this.doubted.error);
    if (fitted !== this.original || this.doubted) this.body = bodyOf(fitted);
    this.request = { ...fitted, uses: undefined };
  }

  /** Its relations could not be checked, or do not fit. */
  disapprove(error: EntailError): void {
    this.fail(this.doubted?.error ?? error);
  }

  text(id: string): string {
    this.id = id;
    return `${this.body},"id":"${id}","timeout_ms":${Math.max(1, Math.ceil(this.deadline - performance.now()))}}`;
  }

  answer(frame: Frame): void {
    this.id = undefined;
    if (frame.type === "error") return this.refused(frame);
    if (frame.type !== this.request.reply) {
      const fault = `The server answered ${this.request.frame.type} with ${frame.type}`;
      return this.fail(new ProtocolError(fault, this.request.writes));
    }
    const [first, ...others] = (frame as Partial<ResultFrame>).errors ?? [];
    if (first !== undefined)
      return this.failUnlessStale(new StatementFailedError([first, ...others], rawResult(frame as ResultFrame)));
    const cut = ((frame as Partial<SnapshotFrame>).results ?? [frame as ResultFrame]).find(({ capped }) => capped);
    if (cut !== undefined)
      return this.fail(new TruncatedError(rawResult({ ...(frame as ResultFrame), ...cut }), this.request.writes));
    this.finish();
    this.resolve(frame);
  }

  fail(error: EntailError): void {
    error.program = this.request.program;
    this.finish();
    this.reject(error);
  }

  private refused({ code = "internal", message = "", validation_errors = [], row }: ErrorFrame): void {
    if (this.settled) return;
    if (this.stopped !== undefined && ["cancelled", "rate_limited"].includes(code)) return this.fail(this.stopError());
    // A part of a load is not sent again, since it would arrive out of order.
    if (code === "rate_limited" && !this.retried && !this.request.frame.type.startsWith("load_")) {
      this.retried = true;
      this.timers.push(setTimeout(() => this.host.enqueue(this), RATE_LIMIT_PAUSE_MS));
      return;
    }
    const detail = validation_errors[0]?.error;
    const error = queryError(code, detail === undefined ? message : `${message}: ${detail}`);
    error.row = row;
    error.validationErrors = validation_errors.map(({ line, column, statement_index, error }) => {
      return { line, column, statementIndex: statement_index, message: error };
    });
    this.failUnlessStale(error);
  }

  /** A relation may have gained or lost columns since the declarations were read. */
  private failUnlessStale(error: EntailError): void {
    const { uses, widened } = this.original;
    if (error.code !== "validation" || !widened || !uses?.atoms.size || this.doubted || this.stopped)
      return this.fail(error);
    this.doubted = { error, program: this.request.program };
    this.request = this.original;
    this.host.forget();
    this.host.enqueue(this);
  }

  /** Only the server knows whether a request that it has was stopped in time, so its reply is awaited a while. */
  private stop(why: "deadline_exceeded" | "cancelled"): void {
    if (this.stopped !== undefined) return;
    this.stopped = why;
    if (this.id === undefined) return this.fail(this.stopError());
    this.host.cancel(this);
    const unknown = "The server did not answer in time, and the write may have been applied";
    const giveUp = (): void =>
      this.fail(this.request.writes ? queryError("outcome_unknown", unknown) : this.stopError());
    this.timers.push(setTimeout(giveUp, GRACE_MS));
  }

  private stopError(): EntailError {
    return this.stopped === "cancelled"
      ? queryError("cancelled", "The request was cancelled")
      : queryError("deadline_exceeded", "The request passed its deadline");
  }

  private finish(): void {
    this.settled = true;
    this.timers.forEach(clearTimeout);
    this.signal?.removeEventListener("abort", this.abort);
  }
}
