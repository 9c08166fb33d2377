/** Proof trees, field for field as the server sends them. docs/proofs.md says what each holds. */
import type { Float, Value } from "./values.js";

export interface Proof {
  readonly version: number;
  readonly query: string;
  readonly revision: number;
  readonly roots: readonly string[];
  readonly nodes: Readonly<Record<string, ProofNode>>;
}

export interface ProofNode {
  readonly kind: "fact" | "rule" | "negation" | "aggregate" | "vector_search" | "truncated" | "why_not";
  readonly conclusion: { readonly pred: string; readonly args: readonly Value[] };
  /** The names of the conclusion's columns, if the atom that led here names them. */
  readonly columns?: readonly string[];
  /** Keys of the tree's `nodes`. */
  readonly children?: readonly string[];
  readonly source?: "edb" | "derived";
  readonly rule_id?: string;
  readonly bindings?: Readonly<Record<string, Value>>;
  readonly negation?: { readonly pattern: string };
  readonly aggregate?: {
    readonly fn: string;
    readonly value_var: string;
    readonly result: Value;
    readonly contributing_count: number;
    readonly sample_inputs: readonly Value[][];
    readonly full_inputs?: readonly Value[][];
  };
  readonly vector_search?: {
    readonly index_name: string;
    readonly metric: string;
    readonly query_vector: readonly number[];
    readonly result_id: number | bigint;
    readonly distance: number | Float;
    readonly k: number;
    readonly ef_search?: number;
  };
  readonly truncated?: { readonly depth_limit: number };
  readonly why_not?: {
    readonly rule_name: string;
    readonly clause_index: number;
    readonly clause_text: string;
    readonly blocker: { readonly type: string; readonly [field: string]: unknown };
  };
}

export interface WhyNot {
  /** The explanation, for people. */
  readonly text: string;
  readonly proof: Proof;
}

/** The proof of a query with a head, from the row of its first atom down. */
export function ofFirstAtom(proof: Proof): Proof {
  const { [proof.roots[0] ?? ""]: root, ...nodes } = proof.nodes;
  return root?.conclusion.pred === "?" ? { ...proof, roots: root.children?.slice(0, 1) ?? [], nodes } : proof;
}
