// The query page's program, outcome and history, which stay while other pages are shown.
import { batch, computed, effect, signal } from "@preact/signals";

import type { Result } from "../client.js";
import { mayHoldSecret, statementsOf } from "../iql/program.js";
import { refreshCatalog } from "./catalog.js";
import { rights } from "./rights.js";
import { go } from "./route.js";
import { createGraph, current, personal, session, switchGraph } from "./session.js";
import { recall, remember } from "./stored.js";

export interface Run {
  id: number;
  program: string;
  elapsedMs: number;
  result?: Result;
  error?: unknown;
}

export interface Past {
  program: string;
  at: number;
  failed: boolean;
}

const HISTORY_MAX = 100;
const STORED_CHARACTERS_MAX = 20_000;

export const draft = signal("");
export const outcome = signal<Run | undefined>(undefined);
export const running = signal<AbortController | undefined>(undefined);
export const history = signal<Past[]>([]);
let runs = 0;

const storable = (program: string): boolean => program.length <= STORED_CHARACTERS_MAX && !mayHoldSecret(program);
const user = computed(() => (session.value ? rights.value.user : undefined));

effect(() => {
  draft.value = user.value === undefined ? "" : recall(`draft.${user.value}`, "", "sessionStorage");
});

effect(() => {
  outcome.value = undefined;
  history.value = session.value ? recall<Past[]>(personal("history"), []) : [];
});

export function edit(program: string): void {
  draft.value = program;
  remember(`draft.${rights.peek().user}`, storable(program) ? program : undefined, "sessionStorage");
}

export function setHistory(entries: Past[]): void {
  history.value = entries.slice(0, HISTORY_MAX);
  remember(personal("history"), history.value);
}

/** A connection stays on its graph, so the console itself carries out a change of graph that starts a program. */
async function execute(program: string, signal: AbortSignal): Promise<Result> {
  const statements = statementsOf(program);
  const moves = statements.map(({ text }) => /^\.kg\s+(use|create)\s+(\S+)$/i.exec(text));
  const leading = moves.includes(null) ? moves.indexOf(null) : moves.length;
  if (moves.slice(leading).some(Boolean))
    throw new Error("In the console, .kg use and .kg create must come first in a program.");
  for (const move of moves.slice(0, leading)) {
    const [, verb = "", name = ""] = move ?? [];
    await (verb.toLowerCase() === "use" ? switchGraph(name) : createGraph(name));
  }
  // Blanks keep the place of all that follows, for errors.
  const done = statements[leading - 1]?.to ?? 0;
  const rest = program.slice(0, done).replace(/./g, " ") + program.slice(done);
  return current().work.execute(leading === statements.length ? ".kg" : rest, {}, { signal, timings: true });
}

export async function run(program: string): Promise<void> {
  if (running.peek() || statementsOf(program).length === 0) return;
  const control = (running.value = new AbortController());
  const [began, asker] = [performance.now(), user.peek()];
  const ending = await execute(program, control.signal).then(
    (result) => ({ result }),
    (error: unknown) => ({ error }),
  );
  batch(() => {
    running.value = undefined;
    if (user.peek() !== asker) return;
    outcome.value = { id: ++runs, program, elapsedMs: performance.now() - began, ...ending };
    const others = history.peek().filter((past) => past.program !== program);
    if (storable(program)) setHistory([{ program, at: Date.now(), failed: "error" in ending }, ...others]);
  });
  await refreshCatalog();
}

export function openInEditor(program: string): void {
  edit(program);
  go("query");
}
