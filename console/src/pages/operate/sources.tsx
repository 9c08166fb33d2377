import type { JSX } from "preact";
import { useRef } from "preact/hooks";

import { current, online } from "../../state/session.js";
import { Badge, Card, List } from "../../ui/controls.js";
import { bytes, duration } from "../../ui/format.js";
import { useLoad } from "../../ui/hooks.js";

/** The current graph's sources, read again whenever `at` changes. With none, it shows nothing. */
export function Sources({ at }: { at?: number }): JSX.Element | null {
  const { graph } = current();
  const { value } = useLoad(
    async (signal) => (online.peek() ? (await graph.execute(".source list", {}, { signal })).rows : undefined),
    [graph, at],
  );
  const shown = useRef(value);
  shown.current = value ?? shown.current;
  if (!shown.current?.length) return null;
  const rows = shown.current.map(([name, state, stale, lagMs, , walBytes, server, , , detail]) => [
    name as string,
    <Badge tone={state === "failed" ? "bad" : stale ? "warn" : "good"}>
      {state === "following" && stale ? "lagging" : (state as string)}
    </Badge>,
    duration(Number(lagMs)),
    bytes(Number(walBytes)),
    server as string,
    detail as string | null,
  ]);
  return (
    <Card title="Sources">
      <List headings={["Source", "State", "Lag#", "Log kept#", "Postgres", "Detail"]} rows={rows} />
    </Card>
  );
}
