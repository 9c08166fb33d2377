// How the server answers a program, and where the time went.
import type { JSX } from "preact";

import type { Result } from "../client.js";
import { lastQuery } from "../iql/program.js";
import { current } from "../state/session.js";
import { Loading } from "../ui/controls.js";
import { duration } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { Problem } from "../ui/problem.js";

function Timings({ result, elapsedMs }: { result: Result; elapsedMs: number }): JSX.Element {
  const { totalUs = result.executionTimeMs * 1000, parseUs = 0, planUs = 0, queueUs = 0 } = result.timings ?? {};
  const planning: [string, number][] = result.timings
    ? [
        ["Waiting", queueUs / 1000],
        ["Parsing", parseUs / 1000],
        ["Planning", planUs / 1000],
      ]
    : [];
  const steps: [string, number][] = [
    ...planning,
    ["Running", Math.max(0, totalUs - queueUs - parseUs - planUs) / 1000],
    ["Network and browser", Math.max(0, elapsedMs - totalUs / 1000)],
  ];
  return (
    <dl class="timings">
      {steps.map(([name, ms]) => (
        <div>
          <dt>{name}</dt>
          <dd>
            {duration(ms)}
            <span class="meter">
              <span style={{ width: `${Math.min(100, (100 * ms) / elapsedMs)}%` }} />
            </span>
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Plan({
  program,
  result,
  elapsedMs,
}: {
  program: string;
  result: Result;
  elapsedMs: number;
}): JSX.Element {
  const query = lastQuery(program)?.text;
  const plan = useLoad(
    async (signal) => query && (await current().work.execute(`.debug ${query}`, {}, { signal })).rows.join("\n"),
    [query],
  );
  return (
    <div class="scroll padded stack" role="group" aria-label="Timings and plan" tabIndex={0}>
      <h2>Timings</h2>
      <Timings result={result} elapsedMs={elapsedMs} />
      {query && <h2>Plan</h2>}
      <Problem error={plan.error} />
      {plan.value ? <pre class="code-block">{plan.value}</pre> : plan.busy && <Loading />}
    </div>
  );
}
