/** The server's frames, as docs/protocol.md has them, once their chunks are joined. */
import type { StatementError } from "./errors.js";
import type { Proof } from "./proof.js";
import type { Value } from "./values.js";

export interface Frame {
  type: string;
  id?: string;
  subscription?: string;
  generation?: number;
  code?: string;
  message?: string;
  /** Its text, which has the digits of any decimals. The client adds it. */
  source?: string;
}

export interface WelcomeFrame extends Frame {
  expires_in_ms?: number;
  session_id: string;
  version: string;
  role: string;
  stream_epoch: string;
}

export interface ErrorFrame extends Frame {
  validation_errors?: { line: number; column: number; statement_index: number; error: string }[];
  row?: number;
}

export interface Table {
  columns: string[];
  decimal_columns?: number[];
  rows: Value[][];
  total_count: number;
  truncated: boolean;
  capped?: true;
}

export interface Reply extends Frame {
  revision?: number;
  execution_time_ms: number;
  metadata?: { warnings?: string[] };
  subscribed?: { generation: number; revision: number };
}

export interface ResultFrame extends Reply, Table {
  errors: StatementError[];
  statements?: { index: number; kind: string; inserted: number; deleted: number }[];
  scope?: string[];
  switched_kg?: string;
  proof_trees?: Proof[];
  row_provenance?: ("persistent" | "ephemeral" | "unknown")[];
  timing_breakdown?: {
    total_us: number;
    parse_us: number;
    optimize_us: number;
    queue_us?: number;
    rules?: { rule_head: string; execution_us: number }[];
  };
}

export interface SnapshotFrame extends Reply {
  revision: number;
  results: (Table & { name: string })[];
}

export interface Sides {
  inserted: Value[][];
  retracted: Value[][];
}

/** A single query's delta has the two sides itself, and a group's has them in `members`. */
export interface DeltaFrame extends Frame, Sides {
  seq: number;
  revision: number;
  members?: (Sides & { name: string })[];
}

export interface NotificationFrame extends Frame {
  seq: number;
  knowledge_graph: string;
  operation: string;
  timestamp_ms: number;
  relation?: string;
  rule_name?: string;
  entity?: string;
  count?: number;
  session_id?: string;
}
