// Rows as nodes and edges: from one column to another, with the rest as the edge's label.
import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import { Waypoints } from "lucide-preact";
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";

import { formatValue, type Value } from "../client.js";
import { isNumber, plainText, type Row } from "../iql/values.js";
import { Canvas, type Box } from "../ui/canvas.js";
import { Empty } from "../ui/controls.js";
import { count, number, shortened } from "../ui/format.js";

export const PICTURE_ROWS_MAX = 1000;
const NODES_MAX = 400;
const LABELLED_EDGES_MAX = 60;
const RADIUS = 9;

interface Props {
  columns: readonly string[];
  rows: readonly Row[];
  total: number;
}

interface Node {
  text: string;
  x: number;
  y: number;
  starts: boolean;
}

interface Edge {
  source: Node;
  target: Node;
  labels: string[];
}

function arrange(
  rows: readonly Row[],
  from: number,
  to: number,
): { nodes: Node[]; edges: Edge[]; drawn: number; bounds: Box } {
  const byValue = new Map<string, Node>();
  const byEnds = new Map<string, Edge>();
  const nodeOf = (value: Value): Node => {
    const key = formatValue(value);
    const node = byValue.get(key) ?? { text: plainText(value), x: NaN, y: NaN, starts: false };
    byValue.set(key, node);
    return node;
  };
  let drawn = 0;
  for (const row of rows) {
    if (drawn++ === PICTURE_ROWS_MAX || byValue.size > NODES_MAX - 2) {
      drawn--;
      break;
    }
    const ends = [row[from] ?? null, row[to] ?? null] as const;
    const key = ends.map(formatValue).join();
    const edge = byEnds.get(key) ?? { source: nodeOf(ends[0]), target: nodeOf(ends[1]), labels: [] };
    byEnds.set(key, edge);
    edge.source.starts = true;
    edge.labels.push(
      row
        .filter((_, column) => column !== from && column !== to)
        .map(plainText)
        .join(", "),
    );
  }
  const [nodes, edges] = [[...byValue.values()], [...byEnds.values()]];
  forceSimulation(nodes)
    .force("link", forceLink(edges.filter((edge) => edge.source !== edge.target)).distance(100))
    .force("charge", forceManyBody().strength(-380))
    .force("collide", forceCollide(30))
    .force("x", forceX().strength(0.03))
    .force("y", forceY().strength(0.09))
    .alphaDecay(0.035)
    .stop()
    .tick(160);
  const [xs, ys] = [nodes.map((node) => node.x), nodes.map((node) => node.y)];
  const [x, y] = [Math.min(...xs) - 60, Math.min(...ys) - 40];
  return { nodes, edges, drawn, bounds: { x, y, width: Math.max(...xs) + 60 - x, height: Math.max(...ys) + 40 - y } };
}

/** Edges bend to one side, so that two in opposite directions stay apart. */
function course({ source, target }: Edge): { path: string; x: number; y: number } {
  if (source === target)
    return { path: `M${source.x - 6} ${source.y - 8}c-20-34 32-34 12 0`, x: source.x, y: source.y - 40 };
  const [dx, dy] = [target.x - source.x, target.y - source.y];
  const [bendX, bendY] = [source.x + dx / 2 + dy * 0.16, source.y + dy / 2 - dx * 0.16];
  const gap = (RADIUS + 2) / Math.hypot(target.x - bendX, target.y - bendY);
  return {
    path: `M${source.x} ${source.y}Q${bendX} ${bendY} ${target.x - (target.x - bendX) * gap} ${target.y - (target.y - bendY) * gap}`,
    x: source.x + dx / 2 + dy * 0.08,
    y: source.y + dy / 2 - dx * 0.08,
  };
}

/** Names make better nodes than amounts do, as in road(from, to, km). */
function likelyEnds(sample: Row): [number, number] {
  const names = sample.flatMap((value, column) => (isNumber(value) ? [] : [column]));
  return names.length >= 2 ? [names[0] ?? 0, names.at(-1) ?? 1] : [0, 1];
}

export function DataPicture({ columns, rows, total }: Props): JSX.Element {
  if (columns.length < 2)
    return (
      <Empty icon={Waypoints} title="A picture needs two columns">
        <p>One holds where each edge starts, and the other where it ends.</p>
      </Empty>
    );
  if (rows.length === 0) return <Empty icon={Waypoints} title="No rows to draw" />;
  return <Drawing columns={columns} rows={rows} total={total} />;
}

function Drawing({ columns, rows, total }: Props): JSX.Element {
  const [[from, to], setEnds] = useState(likelyEnds(rows[0] ?? []));
  const [sought, setSought] = useState("");
  const [picked, setPicked] = useState<Node>();
  const { nodes, edges, drawn, bounds } = useMemo(() => arrange(rows, from, to), [rows, from, to]);

  const wanted = (node: Node): boolean =>
    sought ? node.text.toLowerCase().includes(sought.toLowerCase()) : node === picked;
  const focusing = sought !== "" || (picked !== undefined && nodes.includes(picked));
  const lit = new Set(focusing ? edges.filter((edge) => wanted(edge.source) || wanted(edge.target)) : edges);
  const near = new Set([...lit].flatMap((edge) => [edge.source, edge.target]));

  const picker = (label: string, value: number, pick: (column: number) => void): JSX.Element => (
    <label class="inline">
      {label}
      <select value={value} onChange={(event) => pick(Number(event.currentTarget.value))}>
        {columns.map((name, column) => (
          <option value={column}>{name}</option>
        ))}
      </select>
    </label>
  );

  return (
    <div class="fill">
      <div class="bar subtle">
        {picker("From", from, (column) => setEnds([column, to]))}
        {picker("To", to, (column) => setEnds([from, column]))}
        <input
          type="search"
          aria-label="Find a node"
          placeholder="Find a node"
          onInput={(event) => setSought(event.currentTarget.value)}
        />
        <span class="muted push">
          {count(nodes.length, "node")}, {count(edges.length, "edge")}
          {drawn < total && `, from the first ${number(drawn)} of ${count(total, "row")}`}
        </span>
      </div>
      <Canvas
        key={`${from} ${to}`}
        label={`Picture of ${count(nodes.length, "node")}. The table has the same rows.`}
        bounds={bounds}
      >
        {edges.map((edge) => {
          const { path, x, y } = course(edge);
          return (
            <g class={lit.has(edge) ? "edge" : "edge dim"}>
              <path d={path} marker-end="url(#arrow)" />
              {lit.has(edge) && lit.size <= LABELLED_EDGES_MAX && (
                <text x={x} y={y + 4}>
                  {shortened(edge.labels.filter(Boolean).join("; "), 24)}
                </text>
              )}
            </g>
          );
        })}
        {nodes.map((node) => (
          <g
            class={`dot${node.starts ? "" : " end"}${near.has(node) ? "" : " dim"}`}
            transform={`translate(${node.x} ${node.y})`}
            onClick={() => setPicked(node === picked ? undefined : node)}
          >
            <title>{shortened(node.text, 2000)}</title>
            <circle r={RADIUS} />
            <text y={RADIUS + 15}>{shortened(node.text, 32)}</text>
          </g>
        ))}
      </Canvas>
    </div>
  );
}
