import type { JSX } from "preact";

import { CancelledError, EntailError, QueryError, StatementFailedError, TruncatedError } from "../client.js";
import { withoutExcerpt } from "../iql/findings.js";
import { Notice } from "./controls.js";

const TITLES: Record<string, string> = {
  validation: "That is not valid",
  access_denied: "You may not do that",
  deadline_exceeded: "It took too long",
  resource_exhausted: "It met one of the server's limits",
  connection_failed: "The server cannot be reached",
  outcome_unknown: "The write may have been applied",
};
const LINES_MAX = 8;

function linesOf(error: unknown): string[] {
  if (error instanceof StatementFailedError)
    return error.errors.map(({ index, message }) => `Statement ${index + 1}: ${message}`);
  if (error instanceof QueryError && error.validationErrors.length > 0) {
    return error.validationErrors.map(({ line, column, message }) =>
      / \(line \d+, column \d+\)/.test(message) ? message : `${message} (line ${line}, column ${column})`,
    );
  }
  return [error instanceof Error ? error.message : "Something went wrong."];
}

export function Problem({ error }: { error: unknown }): JSX.Element | null {
  if (error === undefined) return null;
  if (error instanceof CancelledError)
    return (
      <Notice tone="neutral" title="Cancelled">
        Nothing was changed.
      </Notice>
    );
  if (error instanceof TruncatedError)
    return (
      <Notice tone="warn" title="This answer is not whole">
        {error.message}
      </Notice>
    );
  const lines = linesOf(error).map(withoutExcerpt);
  return (
    <Notice tone="bad" title={error instanceof EntailError ? TITLES[error.code] : undefined}>
      {lines.slice(0, LINES_MAX).map((line) => (
        <p>{line}</p>
      ))}
      {lines.length > LINES_MAX && <p>And {lines.length - LINES_MAX} more.</p>}
    </Notice>
  );
}

export function Warnings({ warnings }: { warnings: readonly string[] }): JSX.Element | null {
  return warnings.length === 0 ? null : (
    <Notice tone="warn">
      {warnings.map((warning) => (
        <p>{warning}</p>
      ))}
    </Notice>
  );
}
