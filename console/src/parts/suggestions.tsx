import type { JSX } from "preact";

import { queryOf, relations } from "../state/catalog.js";
import { Button, Code } from "../ui/controls.js";

const SUGGESTIONS_MAX = 4;

/** Queries of this graph to start from: first the conclusions that nothing else reads, and last the facts. */
export function suggestedQueries(): string[] {
  const all = relations.value.filter(({ arity }) => arity > 0);
  const read = new Set(all.flatMap((rule) => rule.reads.map(({ name }) => name).filter((name) => name !== rule.name)));
  const rank = ({ name, clauses }: (typeof all)[number]): number => (clauses.length === 0 ? 2 : Number(read.has(name)));
  return all
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, SUGGESTIONS_MAX)
    .map(queryOf);
}

export function Suggestions({ onPick }: { onPick: (query: string) => void }): JSX.Element {
  return (
    <div class="chips">
      {suggestedQueries().map((query) => (
        <Button onClick={() => onPick(query)}>
          <Code text={query} />
        </Button>
      ))}
    </div>
  );
}
