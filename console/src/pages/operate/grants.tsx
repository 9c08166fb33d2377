import { Pencil, Plus, Trash2, Users } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Grant, GraphRole } from "../../client.js";
import { holds } from "../../state/rights.js";
import { current } from "../../state/session.js";
import { Button, Card, Empty, List } from "../../ui/controls.js";
import { ask, tell } from "../../ui/dialog.js";
import { useLoad } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import { Choice, GRAPH_ROLE_MEANINGS, namesIn, Word, Writable } from "./fields.js";

function GrantForm({ grant }: { grant?: Grant }): JSX.Element {
  const [role, setRole] = useState<string>(grant?.role ?? "viewer");
  return (
    <>
      <Word label="User" name="user" value={grant?.user} />
      <Choice label="Role" name="role" meanings={GRAPH_ROLE_MEANINGS} value={grant?.role} onPick={setRole} />
      <Writable role={role} value={grant?.relations} />
    </>
  );
}

export function Grants(): JSX.Element {
  const { graph } = current();
  const grants = useLoad(() => graph.grants(), [graph]);
  const askToGrant = (grant?: Grant): void =>
    ask({
      title: `Access to ${graph.name}`,
      body: <GrantForm grant={grant} />,
      action: "Grant",
      async onSubmit(field) {
        await graph.grant(field("user").trim(), field("role") as GraphRole, { relations: namesIn(field("relations")) });
        tell("Granted");
        grants.again();
      },
    });
  const askToRevoke = ({ user }: Grant): void =>
    ask({
      title: `Revoke the grant of ${user}?`,
      body: <p>Their queries on {graph.name} are refused from now on, and their subscriptions get no more rows.</p>,
      action: "Revoke",
      danger: true,
      onSubmit: () => graph.revoke(user).then(grants.again),
    });
  const rows = grants.value?.map((grant) => [
    grant.user,
    grant.role,
    grant.relations ? (
      <code>{grant.relations.join(", ")}</code>
    ) : (
      <span class="muted">{grant.role === "viewer" ? "nothing" : "every relation"}</span>
    ),
    holds("owner") && (
      <div class="actions">
        <Button
          kind="quiet"
          icon={Pencil}
          label={`Change the grant of ${grant.user}`}
          onClick={() => askToGrant(grant)}
        />
        <Button
          kind="quiet"
          icon={Trash2}
          label={`Revoke the grant of ${grant.user}`}
          onClick={() => askToRevoke(grant)}
        />
      </div>
    ),
  ]);
  return (
    <Card
      title={`Grants on ${graph.name}`}
      actions={
        holds("owner") && (
          <Button icon={Plus} onClick={() => askToGrant()}>
            New grant
          </Button>
        )
      }
    >
      <Problem error={grants.error} />
      {rows?.length === 0 ? (
        <Empty icon={Users} title="Only administrators can use this graph">
          <p>Anyone else needs a grant, even to read it.</p>
        </Empty>
      ) : (
        rows && <List headings={["User", "Role", "May write", ""]} rows={rows} />
      )}
    </Card>
  );
}
