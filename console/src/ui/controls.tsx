import { CircleAlert, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-preact";
import type { ComponentChildren, JSX } from "preact";

import { tokenize } from "../iql/tokens.js";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

interface ButtonProps {
  onClick?: () => void;
  icon?: LucideIcon;
  /** The name of a button that shows only its icon, or a longer name than it shows. */
  label?: string;
  hint?: string;
  kind?: "primary" | "plain" | "quiet" | "danger";
  type?: "button" | "submit";
  disabled?: boolean;
  busy?: boolean;
  pressed?: boolean;
  children?: ComponentChildren;
}

export function Button(props: ButtonProps): JSX.Element {
  const { kind = "plain", type = "button", busy, label, children } = props;
  const Icon = busy ? LoaderCircle : props.icon;
  // A busy button is not disabled, since that would take the keyboard's focus from it.
  return (
    <button
      type={type}
      class={`button ${kind}${children ? "" : " icon-only"}`}
      aria-label={label}
      aria-pressed={props.pressed}
      aria-disabled={busy}
      title={props.hint ?? label}
      disabled={props.disabled}
      onClick={(event) => (busy ? event.preventDefault() : props.onClick?.())}
    >
      {Icon && <Icon size={15} class={busy ? "spin" : ""} />}
      {children}
    </button>
  );
}

export function Badge({
  tone = "neutral",
  hint,
  children,
}: {
  tone?: Tone;
  hint?: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <span class={`badge ${tone}`} title={hint}>
      {children}
    </span>
  );
}

export function Notice({
  tone,
  title,
  children,
}: {
  tone: Tone;
  title?: string;
  children?: ComponentChildren;
}): JSX.Element {
  const Icon = tone === "bad" ? CircleAlert : tone === "warn" ? TriangleAlert : Info;
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon size={16} />
      <div>
        {title && <strong>{title}</strong>}
        {children}
      </div>
    </div>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}): JSX.Element {
  return (
    <div class="empty">
      <span class="empty-icon">
        <Icon size={20} />
      </span>
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Loading(): JSX.Element {
  return (
    <div class="empty" role="status" aria-label="Loading">
      <LoaderCircle size={20} class="spin" />
    </div>
  );
}

export function Code({ text, block }: { text: string; block?: boolean }): JSX.Element {
  let at = 0;
  const parts = tokenize(text).flatMap((token) => {
    const gap = text.slice(at, token.from);
    at = token.to;
    return [gap, <span class={`iql-${token.kind}`}>{token.text}</span>];
  });
  return block ? (
    <pre class="code-block">
      <code>{parts}</code>
    </pre>
  ) : (
    <code class="iql">{parts}</code>
  );
}

interface TabsProps<Name extends string> {
  label: string;
  names: readonly Name[];
  current: Name;
  onPick: (name: Name) => void;
}

export function Tabs<Name extends string>({ label, names, current, onPick }: TabsProps<Name>): JSX.Element {
  const move = (event: JSX.TargetedKeyboardEvent<HTMLElement>): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    const index = (names.indexOf(current) + step + names.length) % names.length;
    onPick(names[index] ?? current);
    event.currentTarget.querySelectorAll("button")[index]?.focus();
  };
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={move}>
      {names.map((name) => (
        <button
          type="button"
          role="tab"
          aria-selected={name === current}
          tabIndex={name === current ? 0 : -1}
          onClick={() => onPick(name)}
        >
          {name}
        </button>
      ))}
    </div>
  );
}

export function Field({
  label,
  hint,
  children,
}: {
  label: string;
  hint?: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <div class="field">
      <label>
        <span>{label}</span>
        {children}
      </label>
      {hint && <small>{hint}</small>}
    </div>
  );
}

export function Page({
  title,
  about,
  actions,
  children,
}: {
  title: string;
  about: ComponentChildren;
  actions?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <div class="page">
      <header class="page-head">
        <div>
          <h1>{title}</h1>
          <p>{about}</p>
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </div>
  );
}

export function Card({
  title,
  actions,
  children,
}: {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header class="bar">
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

/** A short list of things. A heading that ends in "#" is of a column of numbers, and "" of one of buttons. */
export function List({ headings, rows }: { headings: string[]; rows: ComponentChildren[][] }): JSX.Element {
  const side = (column: number): string => (/^$|#$/.test(headings[column] ?? "") ? "right" : "");
  return (
    <div class="list">
      <table>
        <thead>
          <tr>
            {headings.map((heading, i) => (
              <th scope="col" class={side(i)}>
                {heading.replace(/#$/, "") || <span class="unseen">Actions</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {row.map((cell, i) => (
                <td class={side(i)}>{cell}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
