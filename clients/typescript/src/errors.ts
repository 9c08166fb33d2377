/** Every failure is thrown as one of these. Branch on the class or on `code`, never on the message. */
import type { Result } from "./result.js";

/** One fault that the server's parser found. Lines and columns count from 1, and statements from 0. */
export interface ValidationError {
  readonly line: number;
  readonly column: number;
  readonly statementIndex: number;
  readonly message: string;
}

export interface StatementError {
  readonly index: number;
  readonly code: string;
  readonly message: string;
}

export class EntailError extends Error {
  override name = "EntailError";
  /** The program that failed, without its parameters. */
  program: string | undefined;

  constructor(
    message: string,
    readonly code: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** A value or a declaration was refused here, and nothing was sent. */
export class CompileError extends EntailError {
  override name = "CompileError";
  constructor(message: string) {
    super(message, "compile");
  }
}

/** No server could be reached, or the client is closed. Nothing was sent. */
export class ConnectionFailedError extends EntailError {
  override name = "ConnectionFailedError";
}

/** The server refused the credential, or the graph. */
export class AuthenticationError extends EntailError {
  override name = "AuthenticationError";
}

/**
 * The socket closed before the reply came. `code` is that of the server's notice, if it sent one. With the code
 * `session_lost`, it closed earlier, and took session facts or rules that a query may need.
 */
export class ConnectionLostError extends EntailError {
  override name = "ConnectionLostError";
  constructor(
    message: string,
    code: string,
    readonly mayHaveCommitted: boolean,
  ) {
    super(message, code);
  }
}

/** The server's frames broke the protocol. */
export class ProtocolError extends EntailError {
  override name = "ProtocolError";
  constructor(
    message: string,
    readonly mayHaveCommitted = false,
  ) {
    super(message, "protocol");
  }
}

/** A request failed. `code` is the server's. */
export class QueryError extends EntailError {
  override name = "QueryError";
  validationErrors: readonly ValidationError[] = [];
  /** In a large write, the row at fault, counted from 1 within its relation. */
  row: number | undefined;
}

/** Statements of a program failed. `code` is that of the first. */
export class StatementFailedError extends QueryError {
  override name = "StatementFailedError";
  constructor(
    readonly errors: readonly [StatementError, ...StatementError[]],
    readonly result: Result,
  ) {
    super(`Statement ${errors[0].index} failed: ${errors[0].message}`, errors[0].code);
  }
}

export class DeadlineExceededError extends QueryError {
  override name = "DeadlineExceededError";
}

export class CancelledError extends QueryError {
  override name = "CancelledError";
}

/** A guard was false, or the graph has changed since `expectRevision`. Nothing was applied. */
export class PreconditionFailedError extends QueryError {
  override name = "PreconditionFailedError";
}

/** The write may have been applied. Read before you send it again. */
export class OutcomeUnknownError extends QueryError {
  override name = "OutcomeUnknownError";
}

export class RateLimitedError extends QueryError {
  override name = "RateLimitedError";
}

/** The server's `max_result_rows` cut the answer. A program's writes stand: see `result.revision`. */
export class TruncatedError extends QueryError {
  override name = "TruncatedError";
  constructor(
    /** The rows that came, as the server has them. */
    readonly result: Result,
    writes: boolean,
  ) {
    const { rows, totalCount, revision } = result;
    super(
      `The server's max_result_rows cut the answer to ${rows.length} of ${totalCount} rows. ` +
        "Narrow the query, read it in pages with a limit, or raise that setting." +
        (writes && revision !== undefined ? ` The writes were committed, at revision ${revision}.` : ""),
      "resource_exhausted",
    );
  }
}

const CLASSES = new Map<string, typeof QueryError>([
  ["deadline_exceeded", DeadlineExceededError],
  ["cancelled", CancelledError],
  ["precondition_failed", PreconditionFailedError],
  ["outcome_unknown", OutcomeUnknownError],
  ["rate_limited", RateLimitedError],
]);

export function queryError(code: string, message: string): QueryError {
  return new (CLASSES.get(code) ?? QueryError)(message, code);
}
