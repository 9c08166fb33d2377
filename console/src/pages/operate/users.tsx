import { LockKeyhole, Pencil, Plus, Trash2 } from "lucide-preact";
import type { JSX } from "preact";

import type { Role, User } from "../../client.js";
import { rights } from "../../state/rights.js";
import { current } from "../../state/session.js";
import { Badge, Button, Card, Field, List } from "../../ui/controls.js";
import { ask, tell } from "../../ui/dialog.js";
import { useLoad } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import { Choice, Word } from "./fields.js";

const ROLES: Record<Role, string> = {
  viewer: "uses the graphs that are granted",
  editor: "also creates graphs",
  admin: "does everything",
};

const Password = (): JSX.Element => (
  <Field label="Password" hint="At least 8 characters. Spaces are fine.">
    <input name="password" type="password" autocomplete="new-password" minLength={8} required />
  </Field>
);

/** `onDrop` is told since a user's keys go too. */
export function Users({ onDrop }: { onDrop: () => void }): JSX.Element {
  const { client } = current();
  const users = useLoad(() => client.users(), [client]);
  const askToCreate = (): void =>
    ask({
      title: "New user",
      body: (
        <>
          <Word label="Name" name="name" />
          <Password />
          <Choice label="Global role" name="role" meanings={ROLES} />
        </>
      ),
      action: "Create",
      async onSubmit(field) {
        await client.createUser(field("name").trim(), field("password"), field("role") as Role);
        tell(field("role") === "admin" ? "Created" : "Created. Now grant them a graph, under Graphs.");
        users.again();
      },
    });
  const askForRole = ({ name, role }: User): void =>
    ask({
      title: `The role of ${name}`,
      body: <Choice label="Global role" name="role" meanings={ROLES} value={role} />,
      action: "Change",
      onSubmit: (field) => client.setRole(name, field("role") as Role).then(users.again),
    });
  const askForPassword = ({ name }: User): void =>
    ask({
      title: `A new password for ${name}`,
      body: (
        <>
          <p>Sessions that logged in with the old one end. Keys stay valid.</p>
          <Password />
        </>
      ),
      action: "Change",
      onSubmit: (field) => client.setPassword(name, field("password")).then(() => tell("The password is changed")),
    });
  const askToDrop = ({ name }: User): void =>
    ask({
      title: `Drop ${name}?`,
      body: <p>Their keys and grants go too, and their sessions end. It cannot be undone.</p>,
      action: "Drop",
      danger: true,
      onSubmit: () => client.dropUser(name).then(users.again).then(onDrop),
    });
  const rows = users.value?.map((user) => [
    <>
      <span>{user.name}</span>
      {user.name === rights.value.user && <Badge tone="accent">you</Badge>}
    </>,
    user.role,
    <div class="actions">
      {user.name !== "admin" && (
        <Button kind="quiet" icon={Pencil} label={`Change the role of ${user.name}`} onClick={() => askForRole(user)} />
      )}
      <Button
        kind="quiet"
        icon={LockKeyhole}
        label={`Change the password of ${user.name}`}
        onClick={() => askForPassword(user)}
      />
      {user.name === "admin" ? (
        <span class="no-button" />
      ) : (
        <Button kind="quiet" icon={Trash2} label={`Drop ${user.name}`} onClick={() => askToDrop(user)} />
      )}
    </div>,
  ]);
  return (
    <Card
      title="Users"
      actions={
        <Button icon={Plus} onClick={askToCreate}>
          New user
        </Button>
      }
    >
      <Problem error={users.error} />
      {rows && <List headings={["User", "Global role", ""]} rows={rows} />}
    </Card>
  );
}
