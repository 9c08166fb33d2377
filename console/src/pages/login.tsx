import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { farewell, isClosedGraph, lastGraph, logIn } from "../state/session.js";
import { Button, Field, Notice, Tabs } from "../ui/controls.js";
import { fieldsOf } from "../ui/dialog.js";
import { useTask } from "../ui/hooks.js";
import { Problem } from "../ui/problem.js";

const WAYS = ["Password", "API key"] as const;

export function Login(): JSX.Element {
  const [way, setWay] = useState<(typeof WAYS)[number]>("Password");
  const task = useTask<unknown>();
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const field = fieldsOf(event.currentTarget);
    const credential =
      way === "Password"
        ? { username: field("username").trim(), password: field("password") }
        : { apiKey: field("key").trim() };
    task.run(() => logIn(credential, field("graph").trim() || "default", field("keep") !== ""));
  };
  return (
    <main class="login">
      <form class="card" onSubmit={submit}>
        <header>
          <img src="icon.svg" alt="" width={40} height={40} />
          <h1>Log in to Entail</h1>
          <p class="muted">{location.host}</p>
        </header>
        {farewell.value && !task.error && (
          <Notice tone="warn" title="You were logged out">
            {farewell.value}
          </Notice>
        )}
        <Tabs label="How to log in" names={WAYS} current={way} onPick={setWay} />
        {way === "Password" ? (
          <>
            <Field label="User">
              <input name="username" defaultValue="admin" autocomplete="username" autocapitalize="none" required />
            </Field>
            <Field label="Password">
              <input name="password" type="password" autocomplete="current-password" required autofocus />
            </Field>
          </>
        ) : (
          <Field key="key" label="API key">
            <input name="key" type="password" autocomplete="off" required />
          </Field>
        )}
        <Field label="Graph">
          <input
            name="graph"
            defaultValue={lastGraph()}
            placeholder="default"
            autocapitalize="none"
            spellcheck={false}
          />
        </Field>
        <label class="inline">
          <input type="checkbox" name="keep" />
          Stay logged in until this tab closes
        </label>
        {isClosedGraph(task.error) ? (
          <Notice tone="bad" title="That graph is missing, or closed to you">
            Name a graph on which you have a grant, or the one that your key is for.
          </Notice>
        ) : (
          <Problem error={task.error} />
        )}
        <Button type="submit" kind="primary" busy={task.busy}>
          Log in
        </Button>
        <small>
          On a new server, the admin's password and key are in <code>credentials.toml</code> in the data directory.
        </small>
      </form>
    </main>
  );
}
