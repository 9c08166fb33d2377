// The panel beside every page that explains the row that was picked.
import { RefreshCw, X } from "lucide-preact";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Claim } from "../iql/claims.js";
import { inspected } from "../state/explain.js";
import { Button } from "../ui/controls.js";
import { clock } from "../ui/format.js";
import { Explanation } from "./proof.js";

const close = (): void => void (inspected.value = undefined);

function Panel({ claims }: { claims: Claim[] }): JSX.Element {
  const panel = useRef<HTMLElement>(null);
  const [askedAt, setAskedAt] = useState(Date.now());
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current?.focus();
    return () => {
      if (opener instanceof HTMLElement && panel.current?.contains(document.activeElement)) opener.focus();
    };
  }, []);
  return (
    <aside
      ref={panel}
      class="inspector"
      aria-label="Explanation"
      tabIndex={-1}
      onKeyDown={(event) => event.key === "Escape" && close()}
    >
      <header class="bar">
        <h2>Explanation</h2>
        <span class="muted">as of {clock(askedAt)}</span>
        <div class="actions push">
          <Button kind="quiet" icon={RefreshCw} label="Ask again" onClick={() => setAskedAt(Date.now())} />
          <Button kind="quiet" icon={X} label="Close the explanation" onClick={close} />
        </div>
      </header>
      <div key={askedAt} class="scroll padded stack" role="group" aria-label="Proofs" tabIndex={0}>
        {claims.map((claim) => (
          <Explanation claim={claim} />
        ))}
      </div>
    </aside>
  );
}

export function Inspector(): JSX.Element | null {
  return inspected.value ? <Panel key={inspected.value.id} claims={inspected.value.claims} /> : null;
}
