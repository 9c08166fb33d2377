import { Database, Flame, Sigma, Table2, Workflow } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { Dependencies } from "../../parts/dependencies.js";
import { catalogLoaded, relations, type Relation } from "../../state/catalog.js";
import { link, route } from "../../state/route.js";
import { Card, Empty, List, Loading, Page } from "../../ui/controls.js";
import { bytes, count, number } from "../../ui/format.js";
import { SideList } from "../../ui/side-list.js";
import { RelationView, WarmthBadge } from "./relation.js";

const LISTED_MAX = 300;

function Index({ picked }: { picked?: string }): JSX.Element {
  const [sought, setSought] = useState("");
  const found = relations.value.filter(({ name }) => name.toLowerCase().includes(sought.trim().toLowerCase()));
  const group = (heading: string, members: Relation[]): JSX.Element => (
    <>
      {members.length > 0 && <span class="heading">{heading}</span>}
      {members.slice(0, LISTED_MAX).map(({ name, facts, warmth }) => (
        <a key={name} href={link("explore", name)} title={name} aria-current={name === picked ? "page" : undefined}>
          {warmth ? <Sigma size={14} /> : <Table2 size={14} />}
          <span class="mono">{name}</span>
          {!warmth && <small>{number(facts)}</small>}
          {warmth && warmth !== "cold" && <Flame size={13} color="var(--warn)" role="img" aria-label="warm" />}
        </a>
      ))}
      {members.length > LISTED_MAX && (
        <p class="muted">And {number(members.length - LISTED_MAX)} more. Search for one.</p>
      )}
    </>
  );
  return (
    <SideList label="Relations" search="Find a relation" onSearch={setSought}>
      <a href={link("explore")} aria-current={picked ? undefined : "page"}>
        <Workflow size={14} />
        <span>Overview</span>
      </a>
      {group(
        "Facts",
        found.filter(({ warmth }) => !warmth),
      )}
      {group(
        "Rules",
        found.filter(({ warmth }) => warmth),
      )}
      {found.length === 0 && <p class="muted">No name has that in it.</p>}
    </SideList>
  );
}

const nameCell = ({ name }: Relation): JSX.Element => (
  <a class="mono" href={link("explore", name)}>
    {name}
  </a>
);

function Overview(): JSX.Element {
  const rules = relations.value.filter(({ warmth }) => warmth).sort((a, b) => b.warmBytes - a.warmBytes);
  const stored = relations.value.filter(({ warmth }) => !warmth).sort((a, b) => b.facts - a.facts);
  return (
    <div class="stack grow overview">
      {rules.length > 0 && (
        <>
          <section class="card picture" aria-label="Dependencies">
            <Dependencies />
          </section>
          <Card title="Rules" actions={<small>A rule is warm while a subscription keeps its rows up to date.</small>}>
            <List
              headings={["Rule", "State", "Clauses#", "Rows kept#", "Memory#"]}
              rows={rules
                .slice(0, LISTED_MAX)
                .map((rule) => [
                  nameCell(rule),
                  <WarmthBadge relation={rule} />,
                  rule.clauses.length,
                  number(rule.warmRows),
                  bytes(rule.warmBytes),
                ])}
            />
          </Card>
        </>
      )}
      {stored.length > 0 && (
        <Card title="Facts">
          <List
            headings={["Relation", "Schema", "Rows#"]}
            rows={stored
              .slice(0, LISTED_MAX)
              .map((relation) => [
                nameCell(relation),
                relation.columns.length > 0 ? (
                  <code>{relation.columns.map(({ name, type }) => `${name}: ${type}`).join(", ")}</code>
                ) : (
                  <span class="muted">none, {count(relation.arity, "column")}</span>
                ),
                number(relation.facts),
              ])}
          />
        </Card>
      )}
    </div>
  );
}

function Subject({ name }: { name?: string }): JSX.Element {
  if (name === undefined) return <Overview />;
  const relation = relations.value.find((other) => other.name === name);
  if (relation) return <RelationView key={`${name} ${relation.arity}`} relation={relation} />;
  return (
    <section class="card grow tall">
      <Empty icon={Database} title={`There is no relation ${name}`}>
        <p>It has no facts, schema or rules, so a rule that reads it finds it empty.</p>
      </Empty>
    </section>
  );
}

export function Explore(): JSX.Element {
  const picked = route.value[1];
  return (
    <Page title="Explore" about="The facts and rules of this graph, and what rests on what.">
      {!catalogLoaded.value ? (
        <Loading />
      ) : relations.value.length === 0 ? (
        <section class="card grow tall">
          <Empty icon={Database} title="This graph is empty">
            <p>
              Facts and rules appear here as soon as they are <a href={link("query")}>written</a>.
            </p>
          </Empty>
        </section>
      ) : (
        <div class="columns grow">
          <Index picked={picked} />
          <Subject name={picked} />
        </div>
      )}
    </Page>
  );
}
