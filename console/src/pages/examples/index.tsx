import { ArrowRight, BookOpen, GraduationCap, SquareTerminal } from "lucide-preact";
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import { rights } from "../../state/rights.js";
import { go, link, route } from "../../state/route.js";
import { Button, Code, Page } from "../../ui/controls.js";
import { attempt } from "../../ui/dialog.js";
import { EXAMPLES, graphOf, isLoaded, openExample, type Example } from "./examples.js";
import { Guide } from "./guide.js";

const ONWARD = [
  { to: ["manual", "tutorial"], icon: GraduationCap, title: "Tutorial", about: "From the first fact to a live view." },
  { to: ["query"], icon: SquareTerminal, title: "Query", about: "Write facts and rules of your own." },
  { to: ["manual", "language"], icon: BookOpen, title: "The language", about: "Negation, recursion and aggregates." },
];

function ExampleCard({ example }: { example: Example }): JSX.Element {
  const [busy, setBusy] = useState(false);
  const verb = isLoaded(example) ? "Open" : "Load";
  const open = (): void => {
    setBusy(true);
    attempt(() =>
      openExample(example)
        .then(() => go("examples", example.name))
        .finally(() => setBusy(false)),
    );
  };
  return (
    <section class="card" aria-label={example.title}>
      <span class="empty-icon">
        <example.icon size={20} />
      </span>
      <h2>{example.title}</h2>
      <p class="muted">{example.about}</p>
      <Code block text={example.taste} />
      <Button kind="primary" icon={ArrowRight} busy={busy} onClick={open}>
        {verb} the example
      </Button>
    </section>
  );
}

export function Examples(): JSX.Element {
  const shown = EXAMPLES.find(
    (example) => example.name === route.value[1] && graphOf(example) === rights.value.current,
  );
  if (shown) return <Guide key={shown.name} example={shown} />;
  return (
    <Page
      title="Watch conclusions change"
      about="Each example loads into a graph of its own. Change a fact, see what follows, and click to learn why."
    >
      <div class="examples">
        {EXAMPLES.map((example) => (
          <ExampleCard example={example} />
        ))}
      </div>
      <div class="examples">
        {ONWARD.map(({ to, icon: Icon, title, about }) => (
          <a class="card" href={link(...to)}>
            <strong>
              <Icon size={16} />
              {title}
            </strong>
            <span class="muted">{about}</span>
          </a>
        ))}
      </div>
    </Page>
  );
}
