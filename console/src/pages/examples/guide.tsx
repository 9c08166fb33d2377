// One example: changes to make, beside the answer that they move.
import { Pin, Play, Undo2 } from "lucide-preact";
import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";

import { Dependencies } from "../../parts/dependencies.js";
import { LiveAnswer } from "../../parts/live-answer.js";
import { pinAndShow } from "../../state/live.js";
import { holds } from "../../state/rights.js";
import { link } from "../../state/route.js";
import { current } from "../../state/session.js";
import { Watch } from "../../state/watch.js";
import { Button, Code, Page, Tabs } from "../../ui/controls.js";
import { count, number } from "../../ui/format.js";
import { useTask } from "../../ui/hooks.js";
import { Problem } from "../../ui/problem.js";
import type { Example } from "./examples.js";

function useWatch(query: string): Watch {
  const { graph } = current();
  const watch = useMemo(() => new Watch(graph, query), [graph, query]);
  useEffect(() => () => watch.close(), [watch]);
  return watch;
}

/** Whether it is done is read from the graph, so that it is right after a reload, or a write from elsewhere. */
function Step({ step, answer }: { step: Example["steps"][number]; answer: Watch }): JSX.Element {
  const done = useWatch(`?${step.fact}`).view.value.size > 0;
  const task = useTask<number | undefined>();
  const write = (): void =>
    task.run(async () => (await current().work.execute(`${done ? "-" : "+"}${step.fact}`)).revision);
  const effect = answer.view.value.feed.find(({ kind, revision }) => kind === "delta" && revision === task.value);
  return (
    <li class={done ? "done" : ""}>
      <p>{step.invitation}</p>
      <div class="ask">
        <Code text={`+${step.fact}`} />
        {holds("writer") && (
          <Button
            kind={done ? "plain" : "primary"}
            icon={done ? Undo2 : Play}
            label={`${done ? "Undo" : "Do it"}: ${step.fact}`}
            busy={task.busy}
            onClick={write}
          >
            {done ? "Undo" : "Do it"}
          </Button>
        )}
      </div>
      <Problem error={task.error} />
      {effect && (
        <small role="status">
          {count(effect.entered, "row")} entered and {number(effect.left)} left, at revision {number(effect.revision)}.
        </small>
      )}
    </li>
  );
}

export function Guide({ example }: { example: Example }): JSX.Element {
  const answer = useWatch(example.query);
  const [view, setView] = useState("Facts and rules");
  return (
    <Page
      title={example.title}
      about={
        <>
          {example.about} <a href={link("examples")}>All examples</a>
        </>
      }
    >
      <div class="columns">
        <section class="card guide" aria-label="Things to try">
          <ol>
            {example.steps.map((step) => (
              <Step step={step} answer={answer} />
            ))}
            <li>
              <p>Click any row of the answer to see its proof. Click one that has left to see what now blocks it.</p>
            </li>
          </ol>
        </section>
        <div class="stack grow">
          <LiveAnswer
            watch={answer}
            actions={
              <Button kind="quiet" icon={Pin} onClick={() => pinAndShow(example.query)}>
                Pin
              </Button>
            }
          />
        </div>
      </div>
      <section class={view === "Dependencies" ? "card picture" : "card"} aria-label="How it works">
        <header class="bar">
          <Tabs label="How it works" names={["Facts and rules", "Dependencies"]} current={view} onPick={setView} />
        </header>
        {view === "Dependencies" ? (
          <Dependencies />
        ) : (
          <pre class="padded messages">
            <Code text={example.program.trim()} />
          </pre>
        )}
      </section>
    </Page>
  );
}
