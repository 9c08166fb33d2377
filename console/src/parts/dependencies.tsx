// Which relations each rule reads, from the stored facts on the left to the last conclusions on the right.
import { Graph, layout } from "@dagrejs/dagre";
import { Workflow } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";

import { relations, type Relation } from "../state/catalog.js";
import { link } from "../state/route.js";
import { Canvas, type Box } from "../ui/canvas.js";
import { Empty } from "../ui/controls.js";
import { bytes, count, shortened } from "../ui/format.js";

const EDGES_MAX = 600;
const NODE_HEIGHT = 46;

interface Point {
  x: number;
  y: number;
}

interface Dependency {
  from: string;
  to: string;
  negated: boolean;
}

function reachable(start: string, edges: Dependency[], near: "from" | "to", far: "from" | "to"): Set<string> {
  const found = new Set([start]);
  for (const name of found) for (const edge of edges) if (edge[near] === name) found.add(edge[far]);
  return found;
}

function dependenciesOf(all: Relation[], around?: string): Dependency[] {
  const edges = all.flatMap((rule) => rule.reads.map(({ name, negated }) => ({ from: name, to: rule.name, negated })));
  if (around === undefined) return edges;
  const [below, above] = [reachable(around, edges, "to", "from"), reachable(around, edges, "from", "to")];
  return edges.filter((edge) => below.has(edge.to) || above.has(edge.from));
}

function curve(points: Point[]): string {
  const bends = points.slice(1, -1).map((point, i) => {
    const next = points[i + 2] ?? point;
    const end = i === points.length - 3 ? next : { x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 };
    return `Q${point.x} ${point.y} ${end.x} ${end.y}`;
  });
  return `M${points[0]?.x ?? 0} ${points[0]?.y ?? 0}${bends.join("")}`;
}

function arrange(edges: Dependency[]): { boxes: Map<string, Box>; paths: string[]; bounds: Box } {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: "LR", nodesep: 26, ranksep: 54, edgesep: 14, marginy: 16 });
  const names = new Set(edges.flatMap((edge) => [edge.from, edge.to]));
  // Its keys are those of plain objects, where a relation called "constructor" would be no stranger.
  const key = (name: string): string => `:${name}`;
  for (const name of names)
    graph.setNode(key(name), { width: Math.max(150, Math.min(name.length, 32) * 7.6 + 28), height: NODE_HEIGHT });
  edges.forEach(({ from, to }, i) => from !== to && graph.setEdge(key(from), key(to), {}, String(i)));
  layout(graph);
  const boxOf = (name: string): Box => graph.node(key(name)) as Box;
  const paths = edges.map(({ from, to }, i) => {
    if (from !== to) return curve((graph.edge(key(from), key(to), String(i)) as { points: Point[] }).points);
    const { x, y } = boxOf(from);
    return `M${x + 16} ${y - NODE_HEIGHT / 2}c4-24-36-24-32 0`;
  });
  const { width, height } = graph.graph() as Box;
  return {
    boxes: new Map([...names].map((name) => [name, boxOf(name)])),
    paths,
    bounds: { x: 0, y: 0, width, height },
  };
}

function caption(relation?: Relation): string {
  if (!relation) return "not defined";
  if (!relation.warmth) return count(relation.facts, "fact");
  return relation.warmth === "cold" ? "cold" : `${count(relation.warmRows, "row")} · ${bytes(relation.warmBytes)}`;
}

export function Dependencies({ around }: { around?: string }): JSX.Element {
  const all = relations.value;
  const edges = dependenciesOf(all, around);
  const arranged = useMemo(
    () => (edges.length > 0 && edges.length <= EDGES_MAX ? arrange(edges) : undefined),
    [JSON.stringify(edges)],
  );
  if (edges.length === 0)
    return <Empty icon={Workflow} title={around ? "No rule reads this relation" : "No rule reads a relation yet"} />;
  if (!arranged) {
    return (
      <Empty icon={Workflow} title={`${count(edges.length, "dependency", "dependencies")} are too many to draw`}>
        <p>Pick a relation to see only what it rests on, and what rests on it.</p>
      </Empty>
    );
  }
  const byName = new Map(all.map((relation) => [relation.name, relation]));
  return (
    <div class="fill">
      <Canvas key={around} label="Dependencies between relations" bounds={arranged.bounds}>
        {edges.map(({ negated }, i) => (
          <g class={negated ? "edge negated" : "edge"}>
            <path d={arranged.paths[i]} marker-end={negated ? "url(#arrow-bad)" : "url(#arrow)"} />
          </g>
        ))}
        {[...arranged.boxes].map(([name, { x, y, width, height }]) => {
          const relation = byName.get(name);
          const kind = relation ? (relation.warmth ?? "stored") : "missing";
          return (
            <a href={link("explore", name)} class={`box ${kind}${name === around ? " current" : ""}`}>
              <title>{`${name}: ${kind}, ${caption(relation)}`}</title>
              <rect x={x - width / 2} y={y - height / 2} width={width} height={height} rx={relation?.warmth ? 12 : 4} />
              <text x={x} y={y - 3}>
                {shortened(name, 32)}
              </text>
              <text x={x} y={y + 13} class="caption">
                {caption(relation)}
              </text>
            </a>
          );
        })}
      </Canvas>
      <div class="legend">
        <span class="key stored">stored facts</span>
        <span class="key cold">cold rule</span>
        <span class="key warm">warm rule</span>
        <span class="key partial">partly warm</span>
        <span class="key negated">negated</span>
      </div>
    </div>
  );
}
