import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";

import { level, perSecond, quantile, readMetrics, type Measure, type Reading } from "../../state/metrics.js";
import { current, online } from "../../state/session.js";
import { Chart } from "../../ui/chart.js";
import { Loading, Notice, Page } from "../../ui/controls.js";
import { bytes, duration, number, rounded } from "../../ui/format.js";
import { Problem } from "../../ui/problem.js";
import { Sources } from "./sources.js";

const EVERY_MS = 1000;
const [SHORTEST_SPAN_MS, LONGEST_SPAN_MS] = [10_000, 300_000];

const latency = (name: string): Record<string, Measure> => ({ median: quantile(name, 0.5), p99: quantile(name, 0.99) });

const CHARTS: { title: string; format: (value: number) => string; series: Record<string, Measure> }[] = [
  {
    title: "Commits a second",
    format: rounded,
    series: { commits: perSecond("commits_total"), deltas: perSecond("subscription_deltas_total") },
  },
  { title: "Commit latency", format: duration, series: latency("commit_seconds") },
  { title: "Write-to-delta latency", format: duration, series: latency("write_to_delta_seconds") },
  { title: "Request latency", format: duration, series: latency("query_total_seconds") },
  {
    title: "Sessions",
    format: rounded,
    series: { sessions: level("sessions_total"), subscriptions: level("subscriptions_active") },
  },
  {
    title: "Memory",
    format: bytes,
    series: { process: level("memory_usage_bytes"), graphs: level("kg_memory_bytes") },
  },
];

const FIGURES: [string, string, (value: number) => string][] = [
  ["Up for", "uptime_seconds", (seconds) => duration(1000 * seconds)],
  ["Graphs", "knowledge_graphs", number],
  ["Facts", "tuples_total", number],
  ["Rules", "views_total", number],
  ["Rows kept warm", "view_rows", number],
  ["Log", "wal_size_bytes", bytes],
];

/** An undefined reading is a time at which the server did not answer. */
function useReadings(): { points: { at: number; reading?: Reading }[]; error?: unknown } {
  const { graph } = current();
  const [state, setState] = useState<ReturnType<typeof useReadings>>({ points: [] });
  useEffect(() => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    let stopped = false;
    const sample = async (): Promise<void> => {
      let reading: Reading | undefined, error: unknown;
      if (online.peek()) reading = await readMetrics(graph).catch((fault: unknown) => void (error = fault));
      if (stopped) return;
      const at = Date.now();
      setState(({ points }) => ({
        error,
        points: [...points.filter((point) => at - point.at <= LONGEST_SPAN_MS), { at, reading }],
      }));
      timer = setTimeout(() => void sample(), EVERY_MS);
    };
    void sample();
    return () => ((stopped = true), clearTimeout(timer));
  }, [graph]);
  return state;
}

export function Server(): JSX.Element {
  const { points, error } = useReadings();
  const latest = points.findLast(({ reading }) => reading)?.reading?.values;
  const times = points.map(({ at }) => at);
  const spanMs = Math.max(SHORTEST_SPAN_MS, (times.at(-1) ?? 0) - (times[0] ?? 0));
  return (
    <Page
      title="Server"
      about={`Entail ${current().client.session.version}, read each second while this page is open.`}
    >
      {online.value && <Problem error={error} />}
      {latest?.get("store_read_only") === 1 && (
        <Notice tone="bad" title="The server refuses writes until it is restarted">
          Its log tells why.
        </Notice>
      )}
      {!latest && error === undefined && <Loading />}
      {latest && (
        <>
          <dl class="figures">
            {FIGURES.map(([label, name, format]) => (
              <div class="card">
                <dt>{label}</dt>
                <dd>{format(latest.get(name) ?? 0)}</dd>
              </div>
            ))}
          </dl>
          <Sources at={times.at(-1)} />
          <div class="charts" role="group" aria-label="Charts" tabIndex={0}>
            {CHARTS.map(({ title, format, series }) => (
              <Chart
                title={title}
                times={times}
                spanMs={spanMs}
                format={format}
                binary={format === bytes}
                series={Object.entries(series).map(([name, measure]) => ({
                  name,
                  values: points.map(({ reading }, i) => reading && measure(reading, points[i - 1]?.reading)),
                }))}
              />
            ))}
          </div>
        </>
      )}
    </Page>
  );
}
