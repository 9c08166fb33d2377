// A proof as a tree, from a row down to stored facts, or to what blocks it.
import { ChevronDown, ChevronRight } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { Proof } from "../client.js";
import type { Claim } from "../iql/claims.js";
import { judge } from "../state/explain.js";
import { Badge, Code, Loading } from "../ui/controls.js";
import { shortened } from "../ui/format.js";
import { useLoad } from "../ui/hooks.js";
import { Problem } from "../ui/problem.js";
import { stepOf } from "./proof-steps.js";

const OPEN_NODES_MAX = 40;
const OPEN_DEPTH_MAX = 8;
const CHARACTERS_MAX = 600;

/** Nodes are shared, so a tree that is drawn whole can be exponentially larger than its proof. */
function openDepth({ roots, nodes }: Proof): number {
  let [level, drawn, depth] = [roots, 1, 0];
  while (depth < OPEN_DEPTH_MAX) {
    level = level.flatMap((id) => nodes[id]?.children ?? []);
    if ((drawn += level.length) > OPEN_NODES_MAX) break;
    depth++;
  }
  return Math.max(depth, 1);
}

function Node({ proof, id, levels }: { proof: Proof; id: string; levels: number }): JSX.Element | null {
  const [open, setOpen] = useState(levels > 0);
  const [asked, setAsked] = useState(false);
  const node = proof.nodes[id];
  if (!node) return null;
  const { text, badge, tone, clause, note, further } = stepOf(node, id === proof.roots[0]);
  if (asked && further) {
    return (
      <li>
        <Explanation claim={further.claim} />
      </li>
    );
  }
  const Chevron = open ? ChevronDown : ChevronRight;
  return (
    <li>
      <div class="step">
        {node.children ? (
          <button
            type="button"
            class="twist"
            aria-expanded={open}
            aria-label={`Premises of ${shortened(text, 80)}`}
            onClick={() => setOpen(!open)}
          >
            <Chevron size={15} />
          </button>
        ) : (
          <span class="twist leaf" />
        )}
        <div>
          <p>
            <Code text={shortened(text, CHARACTERS_MAX)} /> <Badge tone={tone}>{badge}</Badge>{" "}
            {further && (
              <button type="button" class="link" onClick={() => setAsked(true)}>
                {further.label}
              </button>
            )}
          </p>
          {clause && <small class="mono">{shortened(clause, CHARACTERS_MAX)}</small>}
          {note && <small>{note}</small>}
        </div>
      </div>
      {open && node.children && (
        <ul>
          {node.children.map((child) => (
            <Node proof={proof} id={child} levels={levels - 1} />
          ))}
        </ul>
      )}
    </li>
  );
}

export function ProofTree({ proof }: { proof: Proof }): JSX.Element {
  return (
    <ul class="proof">
      <Node proof={proof} id={proof.roots[0] ?? ""} levels={openDepth(proof)} />
    </ul>
  );
}

/** Why a claim holds now, or why it does not. */
export function Explanation({ claim }: { claim: Claim }): JSX.Element {
  const { value, error } = useLoad((signal) => judge(claim, signal), [claim.shown]);
  if (!value) return error === undefined ? <Loading /> : <Problem error={error} />;
  if (claim.negated ? !value.holds : value.proofs.length === 0) {
    return (
      <div class="step">
        <span class="twist leaf" />
        <div>
          <p>
            <Code text={shortened(claim.shown, CHARACTERS_MAX)} />{" "}
            <Badge tone={claim.negated ? "warn" : "bad"}>{claim.negated ? "absent" : "missing"}</Badge>
          </p>
          {!claim.negated && <small>No row matches. Give every column a value to learn what blocks one.</small>}
        </div>
      </div>
    );
  }
  return (
    <div class="stack">
      {claim.negated && <p class="bad-text">The query needs this to be absent:</p>}
      {value.proofs.map((proof) => (
        <ProofTree key={proof} proof={proof} />
      ))}
      {value.more && <p class="muted">More rows match. Narrow the question to see theirs.</p>}
    </div>
  );
}
