// Trying writes on a fork of the graph, and committing them only if what was seen still holds.
import { effect, signal } from "@preact/signals";

import type { Result } from "../client.js";
import { trialOf } from "../iql/program.js";
import { tokenize } from "../iql/tokens.js";
import type { Row } from "../iql/values.js";
import type { Mark } from "../ui/table.js";
import { refreshCatalog, relations } from "./catalog.js";
import { go } from "./route.js";
import { current, session } from "./session.js";

export interface Trial {
  writes: string;
  query: string;
  result: Result;
  marks: Map<Row, Mark>;
  /** Revisions are compared within one run of the server. */
  epoch?: string;
}

export const trialWrites = signal("");
export const trialQuery = signal("");

effect(() => {
  void session.value;
  trialWrites.value = trialQuery.value = "";
});

export function openTrial(writes: string, query = ""): void {
  trialWrites.value = writes;
  trialQuery.value = query;
  go("whatif");
}

export async function preview(writes: string, query: string, signal: AbortSignal): Promise<Trial> {
  const { work } = current();
  const result = await work.execute(trialOf(writes, query), {}, { signal });
  const marks = new Map<Row, Mark>(result.rows.map(([sign, ...row]) => [row, sign === "+" ? "entered" : "left"]));
  return { writes, query, result, marks, epoch: work.session?.epoch };
}

/** Changes to relations that neither the writes nor the query rest on do not stop it. */
export async function commit({ writes, query, result, epoch }: Trial): Promise<Result> {
  const named = new Set(
    tokenize(`${writes}\n${query}`).flatMap(({ kind, text }) => (kind === "relation" ? [text] : [])),
  );
  const known = relations
    .peek()
    .map(({ name }) => name)
    .filter((name) => named.has(name));
  // The server takes only relations that exist. With a new one, or a call, the whole graph is the scope.
  const expectRelations = known.length === named.size ? known : undefined;
  const done = await current().work.execute(
    writes,
    {},
    { expectRevision: result.revision, expectRelations, expectEpoch: epoch },
  );
  void refreshCatalog();
  return done;
}
