// The pinned queries. They are followed whichever page is shown, and remembered for each user and graph.
import { effect, signal } from "@preact/signals";

import { oneQuery } from "../iql/program.js";
import { attempt } from "../ui/dialog.js";
import { go } from "./route.js";
import { current, personal, session } from "./session.js";
import { recall, remember } from "./stored.js";
import { Watch } from "./watch.js";

const PINS_MAX = 24;

export const pins = signal<Watch[]>([]);

effect(() => {
  const graph = session.value?.graph;
  const kept = recall<unknown[]>(personal("pins"), []).filter((query) => typeof query === "string");
  pins.value = graph ? kept.map((query) => new Watch(graph, query)) : [];
  return () => pins.peek().forEach((watch) => watch.close());
});

function setPins(watches: Watch[]): void {
  pins.value = watches;
  remember(
    personal("pins"),
    watches.map(({ query }) => query),
  );
}

/** A query that the server refuses is not pinned. */
export async function pin(text: string): Promise<void> {
  const [query, asking] = [oneQuery(text), current()];
  const isPinned = (): boolean => pins.peek().some((watch) => watch.query === query);
  if (isPinned()) return;
  if (pins.peek().length >= PINS_MAX)
    throw new Error(`The console follows at most ${PINS_MAX} queries. Unpin one first.`);
  const watch = new Watch(asking.graph, query);
  await watch.started;
  if (session.peek() !== asking || isPinned()) watch.close();
  else setPins([watch, ...pins.peek()]);
}

export const pinAndShow = (query: string): void => attempt(() => pin(query).then(() => go("live")));

export function unpin(watch: Watch): void {
  watch.close();
  setPins(pins.peek().filter((other) => other !== watch));
}

export function retry(watch: Watch): void {
  watch.close();
  setPins(pins.peek().map((other) => (other === watch ? new Watch(current().graph, watch.query) : other)));
}
