import { Copy, KeyRound, Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { KeyInfo, KeyOptions } from "../../client.js";
import { rights } from "../../state/rights.js";
import { current } from "../../state/session.js";
import { Badge, Button, Card, Empty, Field, List } from "../../ui/controls.js";
import { ask } from "../../ui/dialog.js";
import { date, shortened } from "../../ui/format.js";
import { useLoad, useTask } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import { Choice, GRAPH_ROLE_MEANINGS, namesIn, Word, Writable } from "./fields.js";

const HOUR_MS = 3_600_000;
const LIFETIMES: Record<string, number | undefined> = {
  "1 hour": HOUR_MS,
  "1 day": 24 * HOUR_MS,
  "30 days": 30 * 24 * HOUR_MS,
  "90 days": 90 * 24 * HOUR_MS,
  "1 year": 365 * 24 * HOUR_MS,
  "Until it is revoked": undefined,
};
const { viewer, decider, writer, editor } = GRAPH_ROLE_MEANINGS;
const SCOPES = {
  restricted: "reads only some rows",
  viewer,
  decider,
  writer,
  editor,
  full: "all your rights, on every graph",
};

const plain = (options: string[]): Record<string, string> => Object.fromEntries(options.map((option) => [option, ""]));

function KeyForm(): JSX.Element {
  const [role, setRole] = useState("viewer");
  const { graphs, current: graph } = rights.value;
  return (
    <>
      <Word label="Label" name="label" />
      <Choice label="Rights" name="role" meanings={SCOPES} value="viewer" onPick={setRole} />
      {role !== "full" && (
        <Choice label="On the graph" name="graph" meanings={plain(graphs.map(({ name }) => name))} value={graph} />
      )}
      <Writable role={role} />
      {role === "restricted" && (
        <Field label="Rows that it may read" hint='Patterns such as visible("bob", _), folder(_, _)'>
          <input name="reads" class="mono" required autocomplete="off" autocapitalize="none" spellcheck={false} />
        </Field>
      )}
      <Choice label="Valid for" name="lifetime" meanings={plain(Object.keys(LIFETIMES))} value="90 days" />
    </>
  );
}

function scopeOf(field: (name: string) => string): KeyOptions {
  const [role, graph] = [field("role"), field("graph")];
  if (role === "full") return {};
  if (role === "restricted") return { graph, reads: [field("reads")] };
  return { graph, role: role as KeyOptions["role"], relations: namesIn(field("relations")) };
}

function NewKey({ secret }: { secret: string }): JSX.Element {
  const copying = useTask<boolean>();
  return (
    <>
      <p>Copy it now. The server keeps only its hash, so it is never shown again.</p>
      <pre class="code-block secret">{secret}</pre>
      {isSecureContext && (
        <Button icon={Copy} onClick={() => copying.run(() => navigator.clipboard.writeText(secret).then(() => true))}>
          {copying.value ? "Copied" : "Copy"}
        </Button>
      )}
      <Problem error={copying.error} />
    </>
  );
}

const timeCell = (ms: number | null): JSX.Element | string =>
  ms === null ? <span class="muted">never</span> : date(ms);

export function Keys(): JSX.Element {
  const { client } = current();
  const keys = useLoad(() => client.keys(), [client]);
  const askToCreate = (): void =>
    ask({
      title: "New key",
      body: <KeyForm />,
      action: "Create",
      async onSubmit(field) {
        const label = field("label").trim();
        const secret = await client.createKey(label, { ...scopeOf(field), ttlMs: LIFETIMES[field("lifetime")] });
        keys.again();
        ask({ title: `The key ${label}`, body: <NewKey secret={secret} />, action: "Done" });
      },
    });
  const askToRevoke = ({ label }: KeyInfo): void =>
    ask({
      title: `Revoke ${label}?`,
      body: <p>Every connection that uses this key ends at once. It cannot be undone.</p>,
      action: "Revoke",
      danger: true,
      onSubmit: () => client.revokeKey(label).then(keys.again),
    });
  const rows = keys.value?.map((key) => [
    <>
      <span>{key.label}</span>
      {key.status !== "active" && <Badge tone="warn">{key.status}</Badge>}
    </>,
    key.owner,
    key.scope === null ? (
      <span class="muted">its owner's</span>
    ) : (
      <span title={key.scope}>{shortened(key.scope, 48)}</span>
    ),
    timeCell(key.expiresAt),
    timeCell(key.lastUsedAt),
    <div class="actions">
      <Button kind="quiet" icon={Trash2} label={`Revoke ${key.label}`} onClick={() => askToRevoke(key)} />
    </div>,
  ]);
  return (
    <Card
      title="API keys"
      actions={
        <Button icon={Plus} onClick={askToCreate}>
          New key
        </Button>
      }
    >
      <Problem error={keys.error} />
      {rows?.length === 0 ? (
        <Empty icon={KeyRound} title="There are no keys" />
      ) : (
        rows && <List headings={["Label", "Owner", "Rights", "Expires", "Last used", ""]} rows={rows} />
      )}
    </Card>
  );
}
