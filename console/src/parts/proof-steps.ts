// What each node of a proof says to a person. docs/proofs.md has the fields.
import type { ProofNode } from "../client.js";
import { claimOfRow, claimOfText, type Claim } from "../iql/claims.js";
import { atomText, plainText } from "../iql/values.js";
import { relations } from "../state/catalog.js";
import type { Tone } from "../ui/controls.js";
import { count } from "../ui/format.js";

export interface Step {
  /** IQL. */
  text: string;
  badge: string;
  tone: Tone;
  clause?: string;
  note?: string;
  /** A question that goes on where the tree stops. */
  further?: { label: "Why?" | "Why not?"; claim: Claim };
}

const isDerived = (name: string): boolean =>
  relations.value.some((relation) => relation.name === name && relation.clauses.length > 0);

function whyNot(relation: string, text: string): Step["further"] {
  const claim = isDerived(relation) ? claimOfText(text) : undefined;
  return claim?.ground ? { label: "Why not?", claim } : undefined;
}

function obstacle({ conclusion, columns, why_not, rule_id }: ProofNode, why: Step["further"]): Step {
  const field = (name: string): string => {
    const value = why_not?.blocker[name];
    return typeof value === "string" ? value : "";
  };
  const atom = atomText(conclusion.pred, conclusion.args, columns);
  if (rule_id !== undefined) return { text: rule_id, badge: "rule fails", tone: "neutral", note: field("reason") };
  switch (why_not?.blocker.type) {
    case "body_atom_failed": {
      const text = field("predicate_text");
      return { text, badge: "missing", tone: "bad", further: whyNot(conclusion.pred, text) };
    }
    case "negation_succeeded":
      return {
        text: atom,
        badge: "blocks it",
        tone: "bad",
        note: `The rule needs ${why_not.clause_text}.`,
        further: isDerived(conclusion.pred) ? why : undefined,
      };
    case "comparison_failed": {
      const [text, left, right] = [field("comparison_text"), field("lhs_value"), field("rhs_value")];
      const evident = text.startsWith(`${left} `) && text.endsWith(` ${right}`);
      return {
        text,
        badge: "false",
        tone: "bad",
        note: evident ? "" : left && right && `Its sides are ${left} and ${right}.`,
      };
    }
    default:
      return { text: atom, badge: "missing", tone: "bad", note: field("reason") };
  }
}

export function stepOf(node: ProofNode, isRoot: boolean): Step {
  const { conclusion, aggregate, vector_search: search, rule_id: clause } = node;
  const text = atomText(conclusion.pred, conclusion.args, node.columns);
  const why = { label: "Why?", claim: claimOfRow(conclusion.pred, conclusion.args) } as const;
  switch (node.kind) {
    case "fact":
      return node.source === "derived"
        ? { text, badge: "derived", tone: "accent", further: isRoot ? undefined : why }
        : { text, badge: "fact", tone: "good" };
    case "rule":
      return { text, badge: "derived", tone: "accent", clause };
    case "truncated":
      return { text, badge: "derived", tone: "accent", further: why };
    case "negation": {
      const pattern = node.negation?.pattern ?? "";
      const atom = node.columns ? `${conclusion.pred}{${pattern}}` : `${conclusion.pred}(${pattern})`;
      return { text: atom, badge: "absent", tone: "warn", further: whyNot(conclusion.pred, atom) };
    }
    case "aggregate": {
      const [inputs, samples] = [aggregate?.contributing_count ?? 0, aggregate?.sample_inputs.length ?? 0];
      const note = `From ${count(inputs, "input")}${samples < inputs ? `, of which ${samples} are shown` : ""}.`;
      return { text, badge: aggregate?.fn ?? "aggregate", tone: "accent", clause, note };
    }
    case "vector_search": {
      const note =
        search && `Among the ${search.k} nearest by ${search.metric}, at a distance of ${plainText(search.distance)}.`;
      return { text, badge: "search", tone: "good", note };
    }
    case "why_not":
      if (!isRoot) return obstacle(node, why);
      return {
        text,
        badge: "missing",
        tone: "bad",
        note: node.children
          ? "It is not stored, and no rule gives it."
          : "It is not stored, and the relation has no rules.",
      };
  }
}
