// What the forms for graphs, users, keys and grants share.
import type { JSX } from "preact";
import { useState } from "preact/hooks";

import type { GraphRole } from "../../client.js";
import { Field } from "../../ui/controls.js";

export const GRAPH_ROLE_MEANINGS: Record<GraphRole, string> = {
  viewer: "reads",
  decider: "writes the listed relations",
  writer: "writes facts",
  editor: "also changes rules",
  owner: "also grants and drops",
};

export function Choice({
  label,
  name,
  meanings,
  value,
  onPick,
}: {
  label: string;
  name: string;
  meanings: Record<string, string>;
  value?: string;
  onPick?: (value: string) => void;
}): JSX.Element {
  const [picked, setPicked] = useState(value ?? Object.keys(meanings)[0]);
  return (
    <Field label={label}>
      <select
        name={name}
        value={picked}
        onChange={({ currentTarget }) => (setPicked(currentTarget.value), onPick?.(currentTarget.value))}
      >
        {Object.entries(meanings).map(([option, meaning]) => (
          <option value={option}>{meaning ? `${option}: ${meaning}` : option}</option>
        ))}
      </select>
    </Field>
  );
}

/** Dot commands have no quoting, so each name is one word. */
export function Word({
  label,
  name,
  value,
  hint,
}: {
  label: string;
  name: string;
  value?: string;
  hint?: string;
}): JSX.Element {
  return (
    <Field label={label} hint={hint}>
      <input
        name={name}
        defaultValue={value}
        readOnly={value !== undefined}
        required
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
      />
    </Field>
  );
}

/** Only these two roles can be held to a list. */
export function Writable({ role, value }: { role: string; value?: readonly string[] }): JSX.Element | null {
  if (role !== "decider" && role !== "writer") return null;
  return (
    <Field
      label="Relations that may be written"
      hint={`Set apart by commas.${role === "writer" ? " Leave it empty for all." : ""}`}
    >
      <input
        name="relations"
        defaultValue={value?.join(", ")}
        required={role === "decider"}
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
      />
    </Field>
  );
}

export const namesIn = (text: string): string[] | undefined => text.match(/[^\s,]+/g) ?? undefined;
