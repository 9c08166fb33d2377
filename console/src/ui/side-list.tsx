import type { ComponentChildren, JSX } from "preact";

interface Props {
  label: string;
  /** What the search box is called. */
  search: string;
  onSearch: (text: string) => void;
  children: ComponentChildren;
}

/** Links beside a page's subject, under a box that narrows them. */
export function SideList({ label, search, onSearch, children }: Props): JSX.Element {
  return (
    <div class="card index">
      <div class="bar">
        <input
          type="search"
          aria-label={search}
          placeholder={search}
          onInput={(event) => onSearch(event.currentTarget.value)}
        />
      </div>
      <nav class="scroll" aria-label={label}>
        {children}
      </nav>
    </div>
  );
}
