// The pages, in the order of the menu.
import {
  Activity,
  BookOpen,
  CircleHelp,
  Database,
  FlaskConical,
  KeyRound,
  Layers,
  Radio,
  Sparkles,
  SquareTerminal,
  type LucideIcon,
} from "lucide-preact";
import type { FunctionComponent } from "preact";

import { isAdmin, mayCreateGraphs, mayExplain } from "../state/rights.js";
import { Examples } from "./examples/index.js";
import { Explore } from "./explore/index.js";
import { Live } from "./live.js";
import { Manual } from "./manual/index.js";
import { Access } from "./operate/access.js";
import { Graphs } from "./operate/graphs.js";
import { Server } from "./operate/server.js";
import { Query } from "./query.js";
import { WhatIf } from "./whatif.js";
import { Why } from "./why.js";

export interface PageEntry {
  path: string;
  title: string;
  icon: LucideIcon;
  view: FunctionComponent;
  /** The heading of the part of the menu that starts here. */
  heading?: string;
  offered?: () => boolean;
}

export const PAGES: PageEntry[] = [
  { path: "query", title: "Query", icon: SquareTerminal, view: Query },
  { path: "live", title: "Live", icon: Radio, view: Live },
  { path: "why", title: "Why", icon: CircleHelp, view: Why, offered: mayExplain },
  { path: "whatif", title: "What if", icon: FlaskConical, view: WhatIf, offered: mayExplain },
  { path: "explore", title: "Explore", icon: Database, view: Explore, offered: mayExplain },
  { path: "graphs", title: "Graphs", icon: Layers, view: Graphs, offered: mayExplain, heading: "Operate" },
  { path: "access", title: "Users and keys", icon: KeyRound, view: Access, offered: isAdmin },
  { path: "server", title: "Server", icon: Activity, view: Server, offered: isAdmin },
  { path: "manual", title: "Manual", icon: BookOpen, view: Manual, heading: "Learn" },
  { path: "examples", title: "Examples", icon: Sparkles, view: Examples, offered: mayCreateGraphs },
];
