/** A login to a server or a cluster: its graphs, users and keys. */
import { type GraphRole, relationsClause } from "./catalog.js";
import { Connection, type ConnectionHooks } from "./connection.js";
import { CompileError } from "./errors.js";
import type { ResultFrame } from "./frames.js";
import { Graph, type Session, sessionOf } from "./graph.js";
import { identifier, type Iql, wholeNumber, word, Writer, writeRaw } from "./iql.js";
import { type Pattern, writeCondition } from "./query.js";
import type { Relation } from "./relation.js";
import { listing, programRequest, run } from "./requests.js";
import { type ConnectOptions, makeSettings, type Settings } from "./settings.js";
import type { Arguments } from "./values.js";

export type Role = "viewer" | "editor" | "admin";

export interface User {
  readonly name: string;
  readonly role: Role;
}

export interface KeyOptions {
  readonly ttlMs?: number;
  /** Limits the key to this graph. It needs `role`, `reads` or `writes`. */
  readonly graph?: string;
  readonly role?: Exclude<GraphRole, "owner">;
  /** With `role`, the only relations that the key may write. */
  readonly relations?: readonly (Relation | string)[];
  /** In place of `role`: the key reads only the rows that fit these patterns, and may be given to a browser. */
  readonly reads?: Patterns;
  /** The same for the rows that it inserts and deletes. */
  readonly writes?: Patterns;
}

type Patterns = readonly (Pattern<unknown> | Iql | string)[];

/** Times are milliseconds since 1970. */
export interface KeyInfo {
  readonly label: string;
  readonly owner: string;
  readonly createdAt: number;
  readonly expiresAt: number | null;
  readonly lastUsedAt: number | null;
  readonly status: string;
  readonly scope: string | null;
}

export interface Status {
  readonly health: string;
  readonly version: string;
  readonly uptimeSecs: number;
  readonly graphs: number;
}

/**
 * Logs in. Several URLs, as a list or joined by commas, are tried in turn. With none, it is `ENTAIL_URL`, or else
 * ws://127.0.0.1:8080/ws.
 */
export async function connect(url?: string | readonly string[], options: ConnectOptions = {}): Promise<Client> {
  const client = new Client(makeSettings(url, options), identifier(options.graph ?? "default", "a graph"));
  await client.open();
  return client;
}

export class Client {
  private readonly settings: Settings;
  /** On the graph of the login. It serves that graph's handle too. */
  private readonly home: Connection;
  private readonly connections = new Set<Connection>();
  private readonly handles = new Map<string, Graph>();

  /** @internal */
  constructor(settings: Settings, home: string) {
    this.settings = settings;
    this.home = new Connection(settings, home);
  }

  /** @internal */
  open(): Promise<void> {
    return this.home.open();
  }

  /** That of the latest login. */
  get session(): Session {
    return sessionOf(this.home) as Session;
  }

  /** Unless `create` is false, a graph that is missing is made on first use. A name always gives the same handle. */
  graph(name: string = this.home.graph, { create = true }: { readonly create?: boolean } = {}): Graph {
    const key = `${identifier(name, "a graph")} ${create}`;
    let graph = this.handles.get(key);
    if (graph === undefined) {
      const hooks = create ? { create: () => this.createGraph(name) } : {};
      const connection = name === this.home.graph ? this.home : this.connection(name, hooks);
      graph = new Graph(connection, (more) => this.connection(name, { ...hooks, ...more }));
      this.handles.set(key, graph);
    }
    return graph;
  }

  /** The graphs that you may use. */
  async graphs(): Promise<string[]> {
    return (await listing(this.home, ".kg list", /^ {2}(\w+)(?: \*)?$/)).flat();
  }

  /** Fails with `conflict` if it exists. */
  async createGraph(name: string): Promise<void> {
    // The command moves its session to the new graph, so it gets one of its own.
    const connection = this.connection(this.home.graph, { once: true });
    try {
      await run(connection, `.kg create ${identifier(name, "a graph")}`);
    } finally {
      connection.close();
    }
  }

  /** Deletes a graph and all in it. Its handles are closed, and their subscriptions end. */
  async dropGraph(name: string): Promise<void> {
    if (identifier(name, "a graph") === this.home.graph) {
      throw new CompileError(`This client logs in on ${name}, and so cannot drop it`);
    }
    for (const connection of this.connections) if (connection.graph === name) connection.close();
    for (const create of [true, false]) this.handles.delete(`${name} ${create}`);
    await run(this.home, `.kg drop ${name}`);
  }

  async status(): Promise<Status> {
    const fields = new Map((await listing(this.home, ".status", /^ {2}(.+?): (\S+)/)) as [string, string][]);
    return {
      health: fields.get("Health") ?? "",
      version: fields.get("Version") ?? "",
      uptimeSecs: Number(fields.get("Uptime")),
      graphs: Number(fields.get("Knowledge graphs")),
    };
  }

  async users(): Promise<User[]> {
    return (await this.table(".user list")).map(({ username, role }) => ({ name: username, role }) as User);
  }

  async createUser(name: string, password: string, role: Role): Promise<void> {
    await this.secret(`.user create ${userName(name)}`, password, word(role, "A role"));
  }

  async setPassword(name: string, password: string): Promise<void> {
    await this.secret(`.user password ${userName(name)}`, password);
  }

  async setRole(name: string, role: Role): Promise<void> {
    await run(this.home, `.user role ${userName(name)} ${word(role, "A role")}`);
  }

  /** Takes the user's keys and grants too. */
  async dropUser(name: string): Promise<void> {
    await run(this.home, `.user drop ${userName(name)}`);
  }

  async keys(): Promise<KeyInfo[]> {
    return (await this.table(".apikey list")).map(
      ({ label, owner, created_at, expires_at, last_used_at, status, scope }) => {
        return {
          label,
          owner,
          createdAt: created_at,
          expiresAt: expires_at,
          lastUsedAt: last_used_at,
          status,
          scope,
        } as KeyInfo;
      },
    );
  }

  /** Returns the key, which is never shown again. */
  async createKey(label: string, options: KeyOptions = {}): Promise<string> {
    const writer = new Writer();
    const ttl = options.ttlMs === undefined ? "" : ` ${wholeNumber(options.ttlMs, "ttlMs")}ms`;
    const command = `.apikey create ${keyLabel(label)}${ttl}${keyScope(options, writer)}`;
    if (writer.uses.atoms.size > 0)
      await this.graph(options.graph, { create: false }).check(writer.uses, "A key that reads it");
    const [row] = await this.table(command, writer.params);
    return row?.api_key as string;
  }

  /** Brings a key's expiry nearer: to now, unless `ttlMs` is given. */
  async expireKey(label: string, ttlMs = 0): Promise<void> {
    await run(this.home, `.apikey expire ${keyLabel(label)} ${wholeNumber(ttlMs, "ttlMs")}ms`);
  }

  async revokeKey(label: string): Promise<void> {
    await run(this.home, `.apikey revoke ${keyLabel(label)}`);
  }

  /** Closes every socket. Calls that are unanswered fail, and subscriptions end. */
  close(): Promise<void> {
    for (const connection of [this.home, ...this.connections]) connection.close();
    return Promise.resolve();
  }

  private connection(graph: string, hooks: ConnectionHooks): Connection {
    const connection = new Connection(this.settings, graph, hooks);
    this.connections.add(connection);
    connection.closing.signal.addEventListener("abort", () => this.connections.delete(connection));
    if (this.home.closed) connection.close();
    return connection;
  }

  private async table(command: string, params?: Arguments): Promise<Record<string, unknown>[]> {
    const { columns, rows } = await run(this.home, command, params);
    return rows.map((row) => Object.fromEntries(columns.map((column, index) => [column, row[index]])));
  }

  /** An error shows only `command`. */
  private secret(command: string, password: string, rest = ""): Promise<ResultFrame> {
    return this.home.request({ ...programRequest(`${command} $password ${rest}`, { password }), program: command });
  }
}

function userName(name: string): string {
  return word(name, "A user's name");
}

function keyLabel(label: string): string {
  return word(label, "A key's label");
}

/** Half a scope is refused, since leaving it out would give a key with all its owner's rights. */
function keyScope({ graph, role, relations, reads, writes }: KeyOptions, writer: Writer): string {
  const restricted = (reads ?? writes) !== undefined;
  if (!restricted && (graph ?? role ?? relations) === undefined) return "";
  if (graph !== undefined && role !== undefined && !restricted) {
    return ` role ${word(role, "A role")} on ${identifier(graph, "a graph")}${relationsClause(relations)}`;
  }
  if (graph !== undefined && restricted && (role ?? relations) === undefined) {
    const write = (each: Patterns[number]): string =>
      typeof each === "string" ? writeRaw(each, writer) : writeCondition(each, writer);
    const clause = (verb: string, patterns?: Patterns): string =>
      patterns === undefined ? "" : ` ${verb} ${patterns.map(write).join(", ")}`;
    return ` on ${identifier(graph, "a graph")}${clause("reads", reads)}${clause("writes", writes)}`;
  }
  throw new CompileError(
    "A key's scope is `graph` with either `role` and perhaps `relations`, or `reads` and `writes`",
  );
}
