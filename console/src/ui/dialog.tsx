// One dialog at a time, and short notes of what was done.
import { signal } from "@preact/signals";
import { Check } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { Button } from "./controls.js";
import { useTask } from "./hooks.js";
import { Problem } from "./problem.js";

interface Question {
  title: string;
  body: ComponentChildren;
  /** The text of the button that says yes. */
  action: string;
  danger?: boolean;
  /** Gets the form's fields by name. If it fails, the dialog stays and shows why. With none, it only informs. */
  onSubmit?: (field: (name: string) => string) => Promise<unknown>;
}

const asked = signal<{ question: Question; id: number } | undefined>(undefined);
const note = signal("");
let questions = 0;
let noteTimer: ReturnType<typeof setTimeout> | undefined;

export function ask(question: Question): void {
  asked.value = { question, id: ++questions };
}

export function dismiss(): void {
  asked.value = undefined;
}

export function tell(text: string): void {
  note.value = text;
  clearTimeout(noteTimer);
  noteTimer = setTimeout(() => (note.value = ""), 4000);
}

/** Starts work that has no place of its own to show a failure. */
export function attempt(work: () => Promise<unknown>): void {
  work().catch((error: unknown) =>
    ask({ title: "That did not work", body: <Problem error={error} />, action: "Close" }),
  );
}

export function fieldsOf(form: HTMLFormElement): (name: string) => string {
  const data = new FormData(form);
  return (name) => {
    const value = data.get(name);
    return typeof value === "string" ? value : "";
  };
}

function Dialog({ question }: { question: Question }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const task = useTask<true>();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const close = (): void => dialog.current?.close();
  useLayoutEffect(() => void (task.value && close()), [task.value]);
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    const field = fieldsOf(event.currentTarget);
    task.run(async () => {
      await question.onSubmit?.(field);
      return true;
    });
  };
  // What has been sent cannot be taken back, so until its outcome is known neither Cancel nor Escape closes it.
  const closed = (): void => {
    if (asked.value?.question !== question) return;
    if (task.busy) dialog.current?.showModal();
    else dismiss();
  };
  return (
    <dialog ref={dialog} aria-labelledby="dialog-title" onClose={closed}>
      <form onSubmit={submit}>
        <h2 id="dialog-title">{question.title}</h2>
        {question.body}
        <Problem error={task.error} />
        <footer class="actions">
          {question.onSubmit && (
            <Button onClick={close} disabled={task.busy}>
              Cancel
            </Button>
          )}
          <Button type="submit" kind={question.danger ? "danger" : "primary"} busy={task.busy}>
            {question.action}
          </Button>
        </footer>
      </form>
    </dialog>
  );
}

export function Overlays(): JSX.Element {
  return (
    <>
      {asked.value && <Dialog key={asked.value.id} question={asked.value.question} />}
      <div class="toasts" role="status">
        {note.value && (
          <div class="toast">
            <Check size={15} />
            {note.value}
          </div>
        )}
      </div>
    </>
  );
}
