import { isDestructive, statementsOf, textOf } from "../iql/program.js";
import { Code } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { shortened } from "../ui/format.js";

/** Goes on at once, unless the program destroys something. Then it asks first. */
export function confirmed(program: string, goOn: () => void): void {
  const statements = statementsOf(program);
  const destructive = statements.filter(isDestructive);
  if (destructive.length === 0 || /^\.whatif\b/i.test(statements.at(-1)?.text ?? "")) return goOn();
  ask({
    title: "Run this program?",
    body: (
      <>
        <p>What it removes cannot be brought back:</p>
        <Code block text={shortened(textOf(destructive), 2000)} />
      </>
    ),
    action: "Run it",
    danger: true,
    onSubmit: () => Promise.resolve(goOn()),
  });
}
