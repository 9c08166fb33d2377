import { Pin, PinOff, Play, Radio, RefreshCw } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { checkStored, isWrite, statementsOf } from "../iql/program.js";
import { Ask } from "../parts/ask.js";
import { confirmed } from "../parts/confirm.js";
import { Export } from "../parts/export.js";
import { Feed } from "../parts/feed.js";
import { LiveAnswer } from "../parts/live-answer.js";
import { Suggestions } from "../parts/suggestions.js";
import { pin, pins, retry, unpin } from "../state/live.js";
import { holds } from "../state/rights.js";
import { current } from "../state/session.js";
import type { Watch } from "../state/watch.js";
import { Button, Empty, Page } from "../ui/controls.js";
import { tell } from "../ui/dialog.js";
import { useTask } from "../ui/hooks.js";
import { Problem, Warnings } from "../ui/problem.js";

function Pinned({ watch }: { watch: Watch }): JSX.Element {
  const { status, columns } = watch.view.value;
  const actions = (
    <>
      {status === "failed" ? (
        <Button kind="quiet" icon={RefreshCw} onClick={() => retry(watch)}>
          Try again
        </Button>
      ) : (
        <Export name="answer" columns={columns} rows={() => watch.answer()} />
      )}
      <Button kind="quiet" icon={PinOff} label="Unpin" onClick={() => unpin(watch)} />
    </>
  );
  return <LiveAnswer watch={watch} actions={actions} />;
}

function QuickWrite(): JSX.Element {
  const [text, setText] = useState("");
  const task = useTask<readonly string[]>();
  const commit = async (): Promise<readonly string[]> => {
    if (!statementsOf(text).some(isWrite)) throw new Error("Write a change: + adds a fact, and - removes one.");
    checkStored(text);
    const { inserted, deleted, revision, warnings } = await current().work.execute(text);
    tell(`Revision ${revision ?? 0}: ${inserted} inserted, ${deleted} deleted`);
    return warnings;
  };
  return (
    <>
      <Problem error={task.error} />
      <Warnings warnings={task.value ?? []} />
      <Ask
        label="Change to commit"
        placeholder='+fact("a") or -fact("a")'
        value={text}
        onChange={setText}
        action="Commit"
        icon={Play}
        kind="plain"
        busy={task.busy}
        onRun={() => confirmed(text, () => task.run(commit))}
      />
    </>
  );
}

export function Live(): JSX.Element {
  const [text, setText] = useState("");
  const task = useTask<unknown>();
  const start = (query: string): void => task.run(() => pin(query).then(() => setText("")));
  return (
    <Page title="Live" about="Pin a query, and watch rows enter and leave its answer, whoever writes.">
      <Ask
        label="Query to pin"
        placeholder="?relation(X, Y)"
        value={text}
        onChange={setText}
        action="Pin"
        icon={Pin}
        busy={task.busy}
        onRun={() => start(text)}
      />
      <Problem error={task.error} />
      {pins.value.length === 0 ? (
        <section class="card grow tall">
          <Empty icon={Radio} title="Nothing is pinned on this graph">
            <p>The server pushes each change to a pinned answer as it commits. Pins stay while you use other pages.</p>
            <Suggestions onPick={start} />
          </Empty>
        </section>
      ) : (
        <div class="columns grow">
          <div class="stack grow">
            <div class="stack pins">
              {pins.value.map((watch) => (
                <Pinned key={watch} watch={watch} />
              ))}
            </div>
            {holds("decider") && <QuickWrite />}
          </div>
          <Feed watches={pins.value} />
        </div>
      )}
    </Page>
  );
}
