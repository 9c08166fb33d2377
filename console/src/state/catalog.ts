// The relations of the current graph. No notification tells when a rule warms or a right changes, so it is polled.
import { batch, effect, signal } from "@preact/signals";

import { QueryError } from "../client.js";
import { readRights, rights } from "./rights.js";
import { online, session } from "./session.js";

export type Warmth = "cold" | "partial" | "warm";

export interface Relation {
  name: string;
  arity: number;
  /** Empty with no schema. */
  columns: { name: string; type: string }[];
  facts: number;
  clauses: string[];
  reads: { name: string; negated: boolean }[];
  /** Only a rule has it. */
  warmth?: Warmth;
  warmRows: number;
  warmBytes: number;
}

type Text = string | null;
type CatalogRow = [string, number | null, Text, number, Text, Text, Warmth | null, number | null, number | null];

const POLL_MS = 2000;
/** The client takes a server for dead only once a call to it is overdue. */
const PATIENCE_MS = 5000;

export const relations = signal<Relation[]>([]);
export const catalogLoaded = signal(false);

function relationOf([name, arity, columns, facts, clauses, reads, warmth, rows, bytes]: CatalogRow): Relation {
  return {
    name,
    arity: arity ?? 0,
    columns: Array.from((columns ?? "").matchAll(/^(\w+): (.*)$/gm), ([, name = "", type = ""]) => ({ name, type })),
    facts,
    clauses: clauses?.split("\n").filter(Boolean) ?? [],
    reads: [...new Set(reads?.match(/\S+/g))].map((read) => ({
      name: read.replace("!", ""),
      negated: read.startsWith("!"),
    })),
    warmth: warmth ?? undefined,
    warmRows: rows ?? 0,
    warmBytes: bytes ?? 0,
  };
}

const differ = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);

/** It never fails: after a fault the last listing stays, and the next poll tries again. */
export async function refreshCatalog(): Promise<void> {
  const asking = session.peek();
  if (!asking) return;
  if (rights.peek().restricted) return void (catalogLoaded.value = true);
  const listing = asking.graph.execute(".catalog", {}, { timeoutMs: PATIENCE_MS }).then(
    ({ rows }) => (rows as CatalogRow[]).map(relationOf),
    (error: unknown) => (error instanceof QueryError && error.code === "access_denied" ? [] : relations.peek()),
  );
  const [listed, granted] = await Promise.all([listing, readRights(asking.graph).catch(() => rights.peek())]);
  if (session.peek() !== asking) return;
  batch(() => {
    if (differ(listed, relations.peek())) relations.value = listed;
    // Who has lost a grant is refused as a restricted key is, but may get it back.
    const next = granted.restricted ? { ...rights.peek(), graphs: [] } : granted;
    if (differ(next, rights.peek())) rights.value = next;
    catalogLoaded.value = true;
  });
}

effect(() => {
  relations.value = [];
  catalogLoaded.value = false;
  if (!session.value) return;
  void refreshCatalog();
  let asking = false;
  const timer = setInterval(() => {
    if (asking || document.hidden || !online.peek()) return;
    asking = true;
    void refreshCatalog().then(() => (asking = false));
  }, POLL_MS);
  return () => clearInterval(timer);
});

/** A variable for each column, named after the schema or a rule's head where those give distinct names. */
export function variablesOf({ arity, columns, clauses }: Relation): string[] {
  const heads = clauses.map((clause) => /\((.*?)\) <-/.exec(clause)?.[1]?.split(", ") ?? []);
  const candidates = [
    columns.map(({ name }) => name.replace(/(?:^|_)([a-z])/g, (_, letter: string) => letter.toUpperCase())),
    ...heads.map((head) => head.map((term) => term.replace(/^\w+<(\w+)>$/, "$1"))),
  ];
  const fits = (names: string[]): boolean =>
    names.length === arity && new Set(names).size === arity && names.every((name) => /^[A-Z]\w*$/.test(name));
  return candidates.find(fits) ?? Array.from({ length: arity }, (_, i) => `C${i + 1}`);
}

export const queryOf = (relation: Relation): string => `?${relation.name}(${variablesOf(relation).join(", ")})`;
