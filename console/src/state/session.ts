// The login, and its connections to the current graph.
import { batch, signal } from "@preact/signals";

import {
  AuthenticationError,
  connect,
  EntailError,
  type Client,
  type ConnectionEvent,
  type ConnectOptions,
  type Graph,
} from "../client.js";
import { ask } from "../ui/dialog.js";
import { NO_RIGHTS, readRights, rights } from "./rights.js";
import { recall, remember } from "./stored.js";

export type Credential = { apiKey: string } | { username: string; password: string };

export interface Session {
  credential: Credential;
  client: Client;
  /** For subscriptions and the console's own small questions. */
  graph: Graph;
  /** For work that may take long. A socket answers in order, so this has its own. It holds the session's facts. */
  work: Graph;
  close: () => void;
}

export const session = signal<Session | undefined>(undefined);
export const online = signal(true);
/** Why the last session ended, if the user did not end it. */
export const farewell = signal("");

const FAREWELLS: Record<string, string> = {
  credential_revoked: "Your key or password was revoked, so the server ended this session.",
  credential_expired: "Your key has expired, so the server ended this session.",
};
const PULSE_MS = 4000;
/** The server's own deadline ends a query, and an operator may have raised it. */
const LONG_WORK = { timeoutMs: 3_600_000 };

/** Counts logins and logouts, so that a slow login cannot undo a later one. */
let turn = 0;

/** For the pages, which are only drawn while there is one. */
export function current(): Session {
  if (!session.value) throw new Error("You are logged out.");
  return session.value;
}

export const lastGraph = (): string => recall("graph", recall("graph", "default"), "sessionStorage");

/** A key for what is remembered of this user on this graph. */
export const personal = (key: string): string => `${key}.${rights.peek().current}.${rights.peek().user}`;

export const isClosedGraph = (error: unknown): boolean =>
  error instanceof AuthenticationError && ["not_found", "access_denied"].includes(error.code);

function heed(client: Client | undefined, { type, error, graph }: ConnectionEvent): void {
  const latest = session.peek();
  if (!latest || latest.client !== client) return;
  const revoked = error instanceof EntailError ? FAREWELLS[error.code] : undefined;
  if (revoked) logOut(revoked);
  else if (type !== "closed") online.value = type !== "disconnected";
  else if (!isClosedGraph(error)) logOut("The server no longer accepts your key or password.");
  else {
    const cause = `The graph ${graph} was dropped, or is now closed to you.`;
    open(latest.credential, "default").then(
      // This takes the place of any open question, which was about the other graph.
      () => session.peek() && ask({ title: `You are now on ${current().graph.name}`, body: cause, action: "Close" }),
      () => session.peek() === latest && logOut(cause),
    );
  }
}

function dial(credential: Credential, graph: string, more: ConnectOptions): Promise<Client> {
  // Relative to the page, so that a proxy may serve both under a prefix.
  const url = new URL("ws", location.href).href;
  const reconnect = { tries: Infinity, firstMs: 250, longestMs: 3000 };
  // A write that waited for a reconnect would run long after its user had moved on, or had given it up.
  return connect(url, { ...credential, graph, reconnect, queueWrites: false, onWarning: () => undefined, ...more });
}

/** For work that must see no session data. */
export async function withFreshSession<T>(work: (graph: Graph) => Promise<T>): Promise<T> {
  const { credential, graph } = current();
  const client = await dial(credential, graph.name, LONG_WORK);
  try {
    return await work(client.graph());
  } finally {
    await client.close();
  }
}

async function open(credential: Credential, graph: string): Promise<void> {
  const own = ++turn;
  const clients: Client[] = [];
  const close = (): void => clients.forEach((client) => void client.close());
  try {
    const onEvent = (event: ConnectionEvent): void => heed(clients[0], event);
    const client = await dial(credential, graph, { keepAliveMs: PULSE_MS, onEvent });
    clients.push(client);
    const worker = await dial(credential, graph, LONG_WORK);
    clients.push(worker);
    const granted = await readRights(client.graph());
    if (own !== turn) return close();
    session.peek()?.close();
    for (const place of ["localStorage", "sessionStorage"] as const) remember("graph", graph, place);
    batch(() => {
      rights.value = granted;
      online.value = true;
      farewell.value = "";
      session.value = { credential, client, graph: client.graph(), work: worker.graph(), close };
    });
  } catch (error) {
    close();
    throw error;
  }
}

/** With `keep`, the credential outlives a reload, in this tab's storage. */
export async function logIn(credential: Credential, graph: string, keep: boolean): Promise<void> {
  await open(credential, graph);
  remember("credential", keep ? credential : undefined, "sessionStorage");
}

export async function resume(): Promise<void> {
  const kept = recall<object>("credential", {}, "sessionStorage");
  if (!("apiKey" in kept || "password" in kept)) return;
  await open(kept as Credential, lastGraph()).catch((error: Error) => {
    if (error instanceof AuthenticationError) logOut(`The server refused your saved login: ${error.message}`);
  });
}

export function logOut(reason = ""): void {
  turn++;
  session.peek()?.close();
  remember("credential", undefined, "sessionStorage");
  batch(() => {
    session.value = undefined;
    rights.value = NO_RIGHTS;
    farewell.value = reason;
  });
}

export async function switchGraph(name: string): Promise<void> {
  if (name !== current().graph.name) await open(current().credential, name);
}

export async function createGraph(name: string): Promise<void> {
  await current().client.createGraph(name);
  await switchGraph(name);
}

/** A session cannot drop the graph that it is on. */
export async function dropGraph(name: string): Promise<void> {
  if (name === current().graph.name) {
    const others = rights
      .peek()
      .graphs.map((graph) => graph.name)
      .filter((other) => other !== name);
    const refuge = others.includes("default") ? "default" : others[0];
    if (refuge === undefined) throw new Error("This is your only graph. Create another before you drop it.");
    await switchGraph(refuge);
  }
  await current().client.dropGraph(name);
}
