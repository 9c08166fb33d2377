// The pages, in the order of the menu.
import { SquareTerminal, type LucideIcon } from "lucide-preact";
import type { FunctionComponent } from "preact";

import { Query } from "./query.js";

export interface PageEntry {
  path: string;
  title: string;
  icon: LucideIcon;
  view: FunctionComponent;
  /** The heading of the part of the menu that starts here. */
  heading?: string;
  offered?: () => boolean;
}

export const PAGES: PageEntry[] = [{ path: "query", title: "Query", icon: SquareTerminal, view: Query }];
