// Readings of the server's metrics, and the rates and quantiles between two of them.
import type { Graph } from "../client.js";

export interface Reading {
  at: number;
  /** Counters start again with each run of the server. */
  epoch?: string;
  /** By name, without "entail_". The figures of each graph are added up. */
  values: Map<string, number>;
}

/** A figure for the time between two readings. */
export type Measure = (now: Reading, before?: Reading) => number | undefined;

export async function readMetrics(graph: Graph): Promise<Reading> {
  const values = new Map<string, number>();
  for (const [metric, value] of (await graph.execute(".metrics", {}, { timeoutMs: 5000 })).rows) {
    const name = (metric as string).replace(/^entail_|\{kg=.*/g, "");
    values.set(name, (values.get(name) ?? 0) + Number(value));
  }
  return { at: Date.now(), epoch: graph.session?.epoch, values };
}

function growth(name: string, now: Reading, before?: Reading): number | undefined {
  return before && before.epoch === now.epoch
    ? (now.values.get(name) ?? 0) - (before.values.get(name) ?? 0)
    : undefined;
}

export const level =
  (name: string): Measure =>
  (now) =>
    now.values.get(name);

export const perSecond =
  (name: string): Measure =>
  (now, before) => {
    const grown = growth(name, now, before);
    return before && grown !== undefined ? (1000 * grown) / Math.max(1, now.at - before.at) : undefined;
  };

/** In milliseconds. It assumes an even spread within the histogram's bucket, as Prometheus does. */
export const quantile =
  (name: string, share: number): Measure =>
  (now, before) => {
    const rank = share * (growth(`${name}_count`, now, before) ?? 0);
    if (rank <= 0) return undefined;
    let [lowMs, below] = [0, 0];
    for (const key of now.values.keys()) {
      if (!key.startsWith(`${name}_bucket`)) continue;
      const [highMs, upTo] = [1000 * Number(key.split('"')[1]), growth(key, now, before) ?? 0];
      if (Number.isNaN(highMs)) break;
      if (upTo >= rank) return lowMs + ((highMs - lowMs) * (rank - below)) / (upTo - below);
      [lowMs, below] = [highMs, upTo];
    }
    return lowMs;
  };
