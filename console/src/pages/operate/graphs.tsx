import { Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";

import { refreshCatalog } from "../../state/catalog.js";
import { holds, mayCreateGraphs, rights } from "../../state/rights.js";
import { createGraph, dropGraph, switchGraph } from "../../state/session.js";
import { Badge, Button, Card, List, Page } from "../../ui/controls.js";
import { ask, attempt, tell } from "../../ui/dialog.js";
import { Word } from "./fields.js";
import { Grants } from "./grants.js";

function askToCreate(): void {
  ask({
    title: "New graph",
    body: <Word label="Name" name="name" hint="A lower-case letter, and then lower-case letters, digits or _." />,
    action: "Create",
    async onSubmit(field) {
      await createGraph(field("name").trim());
      tell(`You are now on ${rights.peek().current}`);
    },
  });
}

function askToDrop(name: string): void {
  ask({
    title: `Drop ${name}?`,
    body: (
      <>
        <p>
          This deletes all its facts and rules, ends its sessions, and revokes its grants and keys. It cannot be undone.
        </p>
        <Word label="Type its name to go on" name="name" />
      </>
    ),
    action: "Drop",
    danger: true,
    async onSubmit(field) {
      if (field("name").trim() !== name) throw new Error(`That is not its name, which is ${name}.`);
      await dropGraph(name);
      tell(`Dropped ${name}`);
      await refreshCatalog();
    },
  });
}

export function Graphs(): JSX.Element {
  const { graphs, current } = rights.value;
  const rows = graphs.map(({ name, role, writes }) => [
    <>
      <span class="mono">{name}</span>
      {name === current && <Badge tone="accent">current</Badge>}
    </>,
    writes?.length ? `${role} of ${writes.join(", ")}` : role,
    <div class="actions">
      {name !== current && (
        <Button label={`Open ${name}`} onClick={() => attempt(() => switchGraph(name))}>
          Open
        </Button>
      )}
      {holds("owner", name) && name !== "default" ? (
        <Button kind="quiet" icon={Trash2} label={`Drop ${name}`} onClick={() => askToDrop(name)} />
      ) : (
        <span class="no-button" />
      )}
    </div>,
  ]);
  return (
    <Page title="Graphs" about="Each graph has its own facts, rules and grants.">
      <Card
        title="Your graphs"
        actions={
          mayCreateGraphs() && (
            <Button icon={Plus} onClick={askToCreate}>
              New graph
            </Button>
          )
        }
      >
        <List headings={["Graph", "Your role", ""]} rows={rows} />
      </Card>
      {holds("viewer") && <Grants />}
    </Page>
  );
}
