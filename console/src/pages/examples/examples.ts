// The guided examples, and the graphs that they load into.
import { FolderTree, Route, Truck, type LucideIcon } from "lucide-preact";

import { refreshCatalog } from "../../state/catalog.js";
import { isAdmin, rights } from "../../state/rights.js";
import { current, switchGraph } from "../../state/session.js";
import delivery from "./delivery.iql";
import permissions from "./permissions.iql";
import routes from "./routes.iql";

export interface Example {
  name: string;
  title: string;
  icon: LucideIcon;
  about: string;
  /** The rule that tells most of the story. */
  taste: string;
  program: string;
  query: string;
  /** Each adds one fact, and may be undone. They work in any order. */
  steps: { invitation: string; fact: string }[];
}

export const EXAMPLES: Example[] = [
  {
    name: "delivery",
    title: "A delivery agent",
    icon: Truck,
    about:
      "Rules work out an agent's next step for each order. When the world changes, it is told what to stop and what to start.",
    taste: 'next_step(Order, "dispatch") <-\n  ready(Order, Zone),\n  served(Zone)',
    program: delivery,
    query: "?next_step(Order, Step)",
    steps: [
      {
        invitation: "A storm closes the harbour. Which deliveries should the agent call off?",
        fact: 'storm("harbour")',
      },
      { invitation: "A customer pays at last.", fact: 'paid("A-104")' },
      { invitation: "The only courier in the hills goes home.", fact: 'off_duty("yuki")' },
    ],
  },
  {
    name: "permissions",
    title: "Nested permissions",
    icon: FolderTree,
    about:
      "Groups hold groups, and folders hold files. One changed fact grants or withdraws all that follows from it, at any depth.",
    taste: "belongs(User, Outer) <-\n  belongs(User, Group),\n  subgroup(Group, Outer)",
    program: permissions,
    query: "?may_read(User, Item)",
    steps: [
      {
        invitation: "The contractors join the backend team. What can Cy read now?",
        fact: 'subgroup("contractors", "backend")',
      },
      { invitation: "Ada is suspended, whatever her groups allow.", fact: 'suspended("ada")' },
      {
        invitation: "Someone moves the salaries into a shared folder. Who sees them?",
        fact: 'inside("salaries", "plans")',
      },
    ],
  },
  {
    name: "routes",
    title: "Routes",
    icon: Route,
    about:
      "A recursive rule keeps the quickest trip to every place. Close a road, and only the trips that used it are worked out again.",
    taste: "open_road(From, To, Minutes) <-\n  road(From, To, Minutes),\n  !closed(From, To)",
    program: routes,
    query: "?from_depot(Place, Minutes)",
    steps: [
      {
        invitation: "The bridge is closed on its far side. Which trips take longer?",
        fact: 'closed("bridge", "market")',
      },
      { invitation: "A tunnel opens from the depot to the harbour.", fact: 'road("depot", "harbour", 8)' },
      {
        invitation: "The causeway floods. Can the lighthouse still be reached?",
        fact: 'closed("harbour", "lighthouse")',
      },
    ],
  },
];

/** Only its maker and the admins can use a new graph, so other users get one each. */
export function graphOf({ name }: Example): string {
  const own = rights.value.user.replace(/[^a-z0-9]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}`);
  return isAdmin() ? `example_${name}` : `example_${name}_${own}`.slice(0, 128);
}

export const isLoaded = (example: Example): boolean =>
  rights.value.graphs.some(({ name }) => name === graphOf(example));

/** A graph that holds anything is left as it is. */
export async function openExample(example: Example): Promise<void> {
  const name = graphOf(example);
  // A handle makes its graph on first use.
  const graph = current().client.graph(name);
  if ((await graph.execute(".catalog")).rows.length === 0) await graph.execute(example.program);
  await switchGraph(name);
  await refreshCatalog();
}
