// Where in a program the server found fault.
import { QueryError, StatementFailedError } from "../client.js";
import type { Finding } from "./editor.js";
import { statementsOf } from "./program.js";

/** The server quotes the line, with a caret under the place. Here the editor marks it. */
export const withoutExcerpt = (message: string): string => message.replace(/\n.*\n\s*\^\s*$/, "");

function placed(whole: string, severity: Finding["severity"]): Finding[] {
  const message = withoutExcerpt(whole);
  const [place, line, column] = / \(line (\d+), column (\d+)\)$/.exec(message) ?? [];
  return place
    ? [{ line: Number(line), column: Number(column), message: message.slice(0, -place.length), severity }]
    : [];
}

export const warningFindings = (warnings: readonly string[]): Finding[] =>
  warnings.flatMap((text) => placed(text, "warning"));

export function errorFindings(program: string, error: unknown): Finding[] {
  if (!(error instanceof QueryError)) return [];
  if (!(error instanceof StatementFailedError)) {
    const found = error.validationErrors.map((fault): Finding => ({
      ...fault,
      message: withoutExcerpt(fault.message),
      severity: "error",
    }));
    return found.length > 0 ? found : placed(error.message, "error");
  }
  const statements = statementsOf(program);
  return error.errors.flatMap(({ index, message }): Finding[] => {
    const [exact, statement] = [placed(message, "error"), statements[index]];
    if (exact.length > 0 || !statement) return exact;
    const lines = program.slice(0, statement.from).split("\n");
    return [{ line: lines.length, column: [...(lines.at(-1) ?? "")].length + 1, message, severity: "error" }];
  });
}
