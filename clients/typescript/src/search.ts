/** The program of a vector search, which the server filters, ranks and cuts. */
import { baseOf } from "./columns.js";
import { wholeRow } from "./compile.js";
import { CompileError } from "./errors.js";
import { wholeNumber, type Writer } from "./iql.js";
import { type QueryParts, writeAtom, writeBody } from "./query.js";
import type { RequestOptions } from "./settings.js";
import { float, type VectorInput } from "./values.js";

export type Metric = "cosine" | "l2" | "l1" | "dot";

export interface SearchOptions extends RequestOptions {
  /** The most hits; 10 unless given, or all if only `radius` is. */
  readonly k?: number;
  /** The greatest distance. */
  readonly radius?: number;
  /** Needed if the relation has several vectors. */
  readonly column?: string;
  /** `cosine` unless given. */
  readonly metric?: Metric;
  /** Search this index, by its own column and metric. Conditions then filter the `k` rows that it gives. */
  readonly index?: string;
}

export interface Hit<Row> {
  readonly row: Row;
  readonly distance: number;
}

const DISTANCES = new Map<string, (pair: string) => string>([
  ["cosine", (pair) => `cosine(${pair})`],
  ["l2", (pair) => `euclidean(${pair})`],
  ["l1", (pair) => `manhattan(${pair})`],
  ["dot", (pair) => `0 - dot(${pair})`],
]);

/** Its rows are the relation's, with the distance last. That is null for a vector of another length, which sorts first. */
export function searchProgram(
  { atom, conditions }: QueryParts,
  vector: VectorInput,
  options: SearchOptions,
  writer: Writer,
): string {
  const { radius, index, column, metric = "cosine" } = options;
  const k = options.k ?? (radius === undefined || index !== undefined ? 10 : undefined);
  const { first, tests } = wholeRow(atom);
  const names = first.args.map((arg) => arg?.write(writer));
  const body = [writeAtom(first, writer), ...writeBody([...tests, ...conditions], writer)];
  const query = writer.value(vector);
  const isNear = radius === undefined ? "_distance != null" : `_distance <= ${writer.value(float(radius))}`;
  if (index !== undefined) {
    if (column ?? options.metric) throw new CompileError("An index has its own column and metric");
    body.unshift(`hnsw_nearest(${writer.value(index)}, ${query}, ${writer.value(k ?? null)}, ${names[0]}, _distance)`);
    body.push(isNear);
  } else {
    const measure = DISTANCES.get(metric);
    if (measure === undefined) throw new CompileError("The metric must be cosine, l2, l1 or dot");
    const positions = atom.schema.columns.flatMap(([name, type], position) =>
      (column === undefined ? baseOf(type) === "vector" : name === column) ? [position] : [],
    );
    if (positions.length !== 1)
      throw new CompileError(`Name the vector of ${atom.schema.name} to search, with \`column\``);
    if (metric === "cosine" && !Array.from(vector).some(Boolean))
      throw new CompileError("A vector of zeros has no direction, so nothing is near it by cosine");
    const stored = names[positions[0] ?? 0];
    const length = `vec_dim(${stored})`;
    const isKept = `if((${isNear} or ${length} != ${vector.length}), 1, 0) = 1`;
    body.push(`${length} > 0`, `_distance = ${measure(`${query}, ${stored}`)}`, isKept);
  }
  if (k !== undefined) body.push(`limit(${wholeNumber(k, "k")})`);
  return `?(${names.join(", ")}, _distance:asc) <- ${body.join(", ")}`;
}
