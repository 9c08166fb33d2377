// Trying writes on a fork of the graph, and committing them only if what was seen still holds.
import { effect, signal } from "@preact/signals";

import { TruncatedError, type Result } from "../client.js";
import { checkStored, trialOf } from "../iql/program.js";
import type { Row } from "../iql/values.js";
import type { Mark } from "../ui/table.js";
import { refreshCatalog } from "./catalog.js";
import { go } from "./route.js";
import { current, session, withFreshSession } from "./session.js";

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

/** On a connection of its own, since the session's facts and rules would colour an effect that others never see. */
export async function preview(writes: string, query: string, signal: AbortSignal): Promise<Trial> {
  checkStored(writes);
  return withFreshSession(async (graph) => {
    const result = await graph.execute(trialOf(writes, query), {}, { signal }).catch(cutResult);
    const marks = new Map<Row, Mark>(result.rows.map(([sign, ...row]) => [row, sign === "+" ? "entered" : "left"]));
    return { writes, query, result, marks, epoch: graph.session?.epoch };
  });
}

function cutResult(error: unknown): Result {
  if (error instanceof TruncatedError) return error.result;
  throw error;
}

/** Changes outside the scope that the server named do not stop it. */
export async function commit({ writes, result, epoch }: Trial): Promise<Result> {
  const expected = { expectRevision: result.revision, expectRelations: result.scope, expectEpoch: epoch };
  const done = await current().work.execute(writes, {}, expected);
  void refreshCatalog();
  return done;
}
