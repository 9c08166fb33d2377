// What the login may do. The server decides; this only keeps the console from offering what it would refuse.
import { signal } from "@preact/signals";

import { QueryError, type Graph, type GraphRole, type Role } from "../client.js";
import { factTargetsOf, type Statement } from "../iql/program.js";

export const GRAPH_ROLES: readonly GraphRole[] = ["viewer", "decider", "writer", "editor", "owner"];

export interface Rights {
  /** Empty for a restricted key, which is not told. */
  user: string;
  globalRole: Role;
  scoped: boolean;
  /** Such a key may only query and subscribe. */
  restricted: boolean;
  /** Where `writes` is null, every relation may be written. */
  graphs: { name: string; role: GraphRole; writes: string[] | null }[];
  current: string;
}

export const NO_RIGHTS: Rights = {
  user: "",
  globalRole: "viewer",
  scoped: true,
  restricted: true,
  graphs: [],
  current: "",
};
export const rights = signal(NO_RIGHTS);

export async function readRights(graph: Graph): Promise<Rights> {
  try {
    const rows = (await graph.execute(".rights")).rows as [string, GraphRole, string | null, string, Role, boolean][];
    const [, , , user = "", globalRole = "viewer", scoped = false] = rows[0] ?? [];
    const graphs = rows.map(([name, role, writes]) => ({
      name,
      role,
      writes: writes?.split(" ").filter(Boolean) ?? null,
    }));
    return { user, globalRole, scoped, restricted: false, graphs, current: graph.name };
  } catch (error) {
    if (error instanceof QueryError && error.code === "access_denied") return { ...NO_RIGHTS, current: graph.name };
    throw error;
  }
}

const grantOn = (graph: string): Rights["graphs"][number] | undefined =>
  rights.value.graphs.find(({ name }) => name === graph);

export function holds(role: GraphRole, graph = rights.value.current): boolean {
  const grant = grantOn(graph);
  return grant !== undefined && GRAPH_ROLES.indexOf(grant.role) >= GRAPH_ROLES.indexOf(role);
}

const mayWrite = (relation: string): boolean =>
  holds("decider") && (grantOn(rights.value.current)?.writes?.includes(relation) ?? true);

/** Whether the login may run all these writes. */
export const mayCommit = (writes: Statement[]): boolean =>
  holds("decider") && writes.every((write) => factTargetsOf(write)?.every(mayWrite) ?? holds("editor"));

export const mayExplain = (): boolean => !rights.value.restricted;
export const isAdmin = (): boolean => rights.value.globalRole === "admin" && !rights.value.scoped;
export const mayCreateGraphs = (): boolean => rights.value.globalRole !== "viewer" && !rights.value.scoped;
