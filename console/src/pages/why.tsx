import { CircleHelp, ListTree } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { claimOfText, type Claim } from "../iql/claims.js";
import { Ask } from "../parts/ask.js";
import { Explanation } from "../parts/proof.js";
import { Suggestions } from "../parts/suggestions.js";
import { Empty, Page } from "../ui/controls.js";
import { Problem } from "../ui/problem.js";

export function Why(): JSX.Element {
  const [text, setText] = useState("");
  const [asked, setAsked] = useState<{ claim?: Claim; error?: unknown }>({});
  const explain = (question: string): void => {
    setText(question);
    try {
      setAsked({ claim: claimOfText(question) });
    } catch (error) {
      setAsked({ error });
    }
  };
  return (
    <Page title="Why" about="Name a row. If it holds you get its proof, and if not, what stands in its way.">
      <Ask
        label="Row to explain"
        placeholder='relation("a", 1)'
        value={text}
        onChange={setText}
        action="Explain"
        icon={CircleHelp}
        onRun={() => explain(text)}
      />
      <Problem error={asked.error} />
      <section class="card grow tall" aria-label="Explanation">
        {asked.claim ? (
          <div class="scroll padded" role="group" aria-label="Proofs" tabIndex={0}>
            <Explanation key={asked} claim={asked.claim} />
          </div>
        ) : (
          <Empty icon={ListTree} title="Every conclusion has a proof">
            <p>
              Give every column a value to ask about one row, even a missing one. You can also click a row in any
              answer.
            </p>
            <Suggestions onPick={explain} />
          </Empty>
        )}
      </section>
    </Page>
  );
}
