// Asking why, and the row that the inspector explains.
import { effect, signal } from "@preact/signals";

import { iql, type Proof } from "../client.js";
import { claimsOfAnswer, type Claim } from "../iql/claims.js";
import { hasLimit } from "../iql/program.js";
import { atomText, type Row } from "../iql/values.js";
import { relations } from "./catalog.js";
import { route } from "./route.js";
import { current, session } from "./session.js";

export interface Verdict {
  holds: boolean;
  /** A proof for each row, or the one tree of what blocks it, or none if nothing matches a pattern. */
  proofs: readonly Proof[];
  /** More rows match than are proved. */
  more: boolean;
}

const PROOFS_MAX = 5;

export const inspected = signal<{ id: number; claims: Claim[] } | undefined>(undefined);
let questions = 0;

effect(() => {
  void [session.value, route.value];
  inspected.value = undefined;
});

export function explainRow(query: string, columns: readonly string[], row: Row): void {
  const isRelation = (name: string): boolean => relations.peek().some((relation) => relation.name === name);
  inspected.value = { id: ++questions, claims: claimsOfAnswer(query, columns, row, isRelation) };
}

const rootOf = (proof: Proof): Proof["nodes"][string] | undefined => proof.nodes[proof.roots[0] ?? ""];

export async function judge({ text, params, shown, ground }: Claim, signal: AbortSignal): Promise<Verdict> {
  const { work } = current();
  const query = hasLimit(text) ? `?${text}` : `?${text}, limit(${PROOFS_MAX + 1})`;
  const found = await work.why(iql(query, params), { signal });
  // A query for 2 also finds 2.0, which is another row.
  const exact = found.filter((proof) => {
    const { pred = "", args = [] } = rootOf(proof)?.conclusion ?? {};
    return atomText(pred, args) === shown;
  });
  const proofs = exact.length > 0 ? exact : found;
  if (proofs.length > 0 || !ground)
    return { holds: proofs.length > 0, proofs: proofs.slice(0, PROOFS_MAX), more: proofs.length > PROOFS_MAX };
  // The row may have come since the first question, and then this is its proof.
  const { proof } = await work.whyNot(iql(text, params), { signal });
  return { holds: rootOf(proof)?.kind !== "why_not", proofs: [proof], more: false };
}
