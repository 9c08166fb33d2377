import type { LucideIcon } from "lucide-preact";
import type { JSX } from "preact";

import { Editor } from "../iql/editor.js";
import { Button } from "../ui/controls.js";

interface Props {
  label: string;
  placeholder: string;
  value: string;
  onChange: (text: string) => void;
  action: string;
  icon: LucideIcon;
  onRun: () => void;
  busy?: boolean;
  kind?: "primary" | "plain";
}

/** A line of IQL, and the button that sends it. */
export function Ask({ action, icon, busy, kind = "primary", onRun, ...editor }: Props): JSX.Element {
  const blank = editor.value.trim() === "";
  const run = (): void => void (blank || busy || onRun());
  return (
    <div class="ask">
      <Editor size="field" onRun={run} {...editor} />
      <Button kind={kind} icon={icon} busy={busy} disabled={blank} onClick={run}>
        {action}
      </Button>
    </div>
  );
}
