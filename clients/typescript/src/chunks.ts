/** Joins a start, its chunks and an end into the one frame that they stand for, and checks that nothing is missing. */
import { ProtocolError } from "./errors.js";
import type { Frame, Table } from "./frames.js";
import { parseDigits, parseProofs, restoreDecimals } from "./json.js";
import type { Value } from "./values.js";

type Fields = Record<string, unknown>;
/** For each part of a payload, the positions of its columns of decimals. */
type Decimals = readonly (readonly number[])[];

interface Layout {
  /** Each list that the chunks carry, and the field that announces its length. */
  lists: Record<string, string>;
  /** Where a payload has several parts: their field in the start, and a chunk's field that picks one. */
  parts?: { field: string; position: string };
}

const ROWS = { rows: "row_count" };
const SIDES = { inserted: "inserted_count", retracted: "retracted_count" };
const LAYOUTS = new Map<string, Layout>([
  ["result", { lists: ROWS }],
  ["snapshot", { lists: ROWS, parts: { field: "results", position: "result" } }],
  ["subscription_delta", { lists: SIDES }],
  ["subscription_group_delta", { lists: SIDES, parts: { field: "members", position: "member" } }],
]);

/** Takes the frames of one stream: the replies of a socket, or the pushes of a subscription. */
export class Joiner {
  private open: { kind: string; start: Fields; chunks: Fields[] } | undefined;
  private readonly decimals: Decimals | undefined;

  /** A subscription gives its first `answers`, since deltas do not say which columns have decimals. */
  constructor(answers?: readonly Table[]) {
    this.decimals = answers && decimalColumns(answers);
  }

  /** Returns the whole frame that `frame` is or completes. Throws `ProtocolError` if the stream is broken. */
  feed(frame: Frame): Frame | undefined {
    const [, kind = frame.type, step = "whole"] = /^(.*)_(start|chunk|end)$/.exec(frame.type) ?? [];
    const layout = LAYOUTS.get(kind);
    const fields = frame as unknown as Fields;
    const open = this.open;
    if (layout === undefined) {
      if (frame.type === "error" && frame.id === open?.start.id) this.open = undefined;
      return frame;
    }
    if (step === "whole" || step === "start") {
      check(open === undefined, "a payload began before the last one ended");
      if (step === "whole") return this.exactWhole(checkLists(fields, layout), layout);
      this.open = { kind, start: fields, chunks: [] };
      return undefined;
    }
    check(open?.kind === kind, `${frame.type} came with no start`);
    check(fields.id === open.start.id && fields.seq === open.start.seq, "chunks of two payloads are mixed");
    if (step === "chunk") {
      check(fields.chunk_index === open.chunks.length, `chunk ${open.chunks.length} is missing or out of order`);
      this.exactChunk(fields, open.start, layout);
      open.chunks.push(fields);
      return undefined;
    }
    this.open = undefined;
    check(fields.chunk_count === open.chunks.length, "the number of chunks is not the one announced");
    return join({ ...open.start, ...fields, type: kind }, open.chunks, layout);
  }

  private exactWhole(frame: Frame, layout: Layout): Frame {
    const whole = frame as unknown as Fields;
    const parts = partsOf(whole, layout);
    const decimals = this.decimals ?? decimalColumns(parts);
    if (decimals.some((positions) => positions.length > 0)) {
      const digits = partsOf(parseDigits(frame.source ?? "") as Fields, layout);
      parts.forEach((part, at) => restoreLists(part, digits[at] ?? {}, decimals[at] ?? [], layout));
    }
    if (whole.proof_trees) whole.proof_trees = (parseProofs(frame.source ?? "") as Fields).proof_trees;
    return frame;
  }

  private exactChunk(chunk: Fields, start: Fields, layout: Layout): void {
    const decimals = this.decimals ?? decimalColumns(partsOf(start, layout));
    const positions = decimals[layout.parts === undefined ? 0 : Number(chunk[layout.parts.position])];
    if (positions?.length) restoreLists(chunk, parseDigits(chunk.source as string) as Fields, positions, layout);
    chunk.source = undefined;
  }
}

function decimalColumns(answers: readonly (Table | Fields)[]): Decimals {
  return answers.map(({ decimal_columns: positions }) => (Array.isArray(positions) ? (positions as number[]) : []));
}

function restoreLists(part: Fields, digits: Fields, positions: readonly number[], layout: Layout): void {
  for (const name of Object.keys(layout.lists)) {
    const rows = part[name] ?? [];
    check(Array.isArray(rows) && rows.every(Array.isArray), `"${name}" is not a list of rows`);
    restoreDecimals(rows as Value[][], digits[name] as string[][], positions);
  }
}

function check(holds: boolean, fault: string): asserts holds {
  if (!holds) throw new ProtocolError(`The server's frames are broken: ${fault}`);
}

function partsOf(whole: Fields, layout: Layout): Fields[] {
  const parts = layout.parts === undefined ? [whole] : whole[layout.parts.field];
  check(Array.isArray(parts) && parts.every((part) => part instanceof Object), "a payload lacks its parts");
  return parts as Fields[];
}

function checkLists(whole: Fields, layout: Layout): Frame {
  for (const part of partsOf(whole, layout)) {
    for (const name of Object.keys(layout.lists)) {
      const list = part[name];
      check(Array.isArray(list) && list.every(Array.isArray), `"${name}" is not a list of rows`);
    }
  }
  return whole as unknown as Frame;
}

function join(whole: Fields, chunks: Fields[], layout: Layout): Frame {
  const gather = (own: Fields[], name: string): unknown[] => own.flatMap((chunk) => chunk[name] ?? []);
  partsOf(whole, layout).forEach((part, position) => {
    const own = chunks.filter((chunk) => layout.parts === undefined || chunk[layout.parts.position] === position);
    for (const [name, count] of Object.entries(layout.lists)) {
      const list = gather(own, name);
      check(list.length === part[count], `the number of rows in "${name}" is not the one announced`);
      part[name] = list;
    }
  });
  if (chunks.some((chunk) => "row_provenance" in chunk)) whole.row_provenance = gather(chunks, "row_provenance");
  const proofText = gather(chunks, "proof_text").join("");
  if (proofText !== "") whole.proof_trees = readProofs(proofText);
  return checkLists(whole, layout);
}

function readProofs(text: string): unknown {
  try {
    return parseProofs(text);
  } catch {
    check(false, "the proofs are not JSON");
  }
}
