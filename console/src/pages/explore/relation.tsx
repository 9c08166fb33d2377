import { Pin, SquareTerminal, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Dependencies } from "../../parts/dependencies.js";
import { queryOf, refreshCatalog, type Relation, type Warmth } from "../../state/catalog.js";
import { pinAndShow } from "../../state/live.js";
import { openInEditor } from "../../state/query.js";
import { holds } from "../../state/rights.js";
import { go } from "../../state/route.js";
import { current } from "../../state/session.js";
import { Badge, Button, Code, Tabs } from "../../ui/controls.js";
import { ask, tell } from "../../ui/dialog.js";
import { bytes, count } from "../../ui/format.js";
import { Picture, Rows } from "./rows.js";

const WARMTH: Record<Warmth, { word: string; meaning: string }> = {
  cold: {
    word: "cold",
    meaning: "Nothing is kept, and commits pay nothing for it. Each query computes what it needs.",
  },
  partial: { word: "partly warm", meaning: "Commits keep up to date only the rows that watched queries ask for." },
  warm: { word: "warm", meaning: "Commits keep all its rows up to date." },
};

export function WarmthBadge({ relation: { warmth } }: { relation: Relation }): JSX.Element {
  if (!warmth) return <Badge>stored</Badge>;
  return (
    <Badge tone={warmth === "cold" ? "accent" : "warn"} hint={WARMTH[warmth].meaning}>
      {WARMTH[warmth].word}
    </Badge>
  );
}

function askToDrop({ name, facts, clauses }: Relation): void {
  ask({
    title: `Drop ${name}?`,
    body: (
      <p>
        This deletes its {count(facts, "fact")} and {count(clauses.length, "clause")}, with its schema, key and indexes.
        It cannot be undone.
      </p>
    ),
    action: "Drop",
    danger: true,
    async onSubmit() {
      await current().work.dropRelation(name);
      go("explore");
      tell(`Dropped ${name}`);
      await refreshCatalog();
    },
  });
}

function Definition({ relation }: { relation: Relation }): JSX.Element {
  const { name, arity, columns, clauses, warmth } = relation;
  return (
    <div class="scroll padded stack definition" role="group" aria-label="Definition" tabIndex={0}>
      {clauses.length > 0 && <h3>Clauses</h3>}
      {clauses.map((clause) => (
        <Code block text={clause} />
      ))}
      <h3>Schema</h3>
      {columns.length > 0 ? (
        <Code block text={`${name}(${columns.map((column) => `${column.name}: ${column.type}`).join(", ")})`} />
      ) : (
        <p>It has none, so its {count(arity, "column")} may hold any value.</p>
      )}
      {warmth && (
        <>
          <h3>Cost</h3>
          <p>{WARMTH[warmth].meaning}</p>
        </>
      )}
    </div>
  );
}

export function RelationView({ relation }: { relation: Relation }): JSX.Element {
  const { name, arity, facts, warmth, warmRows, warmBytes } = relation;
  // A rule whose clauses were cleared has no columns, and so no rows to ask for.
  const views = [...(arity > 0 ? ["Rows", "Picture"] : []), "Definition", "Dependencies"];
  const [view, setView] = useState(views[0] ?? "");
  return (
    <section class="card grow tall" aria-label={name}>
      <header class="bar">
        <h2 class="mono subject">{name}</h2>
        <WarmthBadge relation={relation} />
        <span class="muted">
          {!warmth
            ? count(facts, "fact")
            : warmth !== "cold" && `keeps ${count(warmRows, "row")} in ${bytes(warmBytes)}`}
        </span>
        <div class="actions push">
          {arity > 0 && (
            <>
              <Button kind="quiet" icon={SquareTerminal} onClick={() => openInEditor(queryOf(relation))}>
                Query
              </Button>
              <Button kind="quiet" icon={Pin} onClick={() => pinAndShow(queryOf(relation))}>
                Pin
              </Button>
            </>
          )}
          {holds("editor") && (
            <Button kind="quiet" icon={Trash2} label={`Drop ${name}`} onClick={() => askToDrop(relation)} />
          )}
        </div>
      </header>
      <div class="bar">
        <Tabs label={`Views of ${name}`} names={views} current={view} onPick={setView} />
      </div>
      {view === "Rows" && <Rows relation={relation} />}
      {view === "Picture" && <Picture relation={relation} />}
      {view === "Definition" && <Definition relation={relation} />}
      {view === "Dependencies" && <Dependencies around={name} />}
    </section>
  );
}
