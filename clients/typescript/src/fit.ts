/**
 * Checks the relations of a request against what the graph has declared. Values travel by position, and keys are the
 * server's, so a declaration that disagrees would read and write the wrong columns, and the server could not tell.
 * Since the declarations may change after they were read, each request also carries its columns' names.
 *
 * A declaration may lack columns at the end. Its request is then written again, with a term for each of them.
 */
import type { Request } from "./call.js";
import { CompileError, QueryError } from "./errors.js";
import type { ResultFrame } from "./frames.js";
import { Writer } from "./iql.js";
import type { Atom } from "./query.js";
import { keyClause, type Layout, type Uses } from "./uses.js";
import type { Arguments } from "./values.js";

const DECLARATION =
  /^[ \t]*(?:\+(\w+)\(\s*\w+\s*:|\.(?:key|expire|rel(?:ation)?[ \t]+(?:drop|alter))[ \t]+(\w+)|\.ontology\s)/gm;
const RESHAPING = /^[ \t]*\.rel(?:ation)?[ \t]+(?:drop|alter)[ \t]+(\w+)/gm;

/** Holds the graph's declarations as they were read on the present socket. */
export class Fit {
  private stored = new Map<string, Layout>();
  private restricted = false;

  constructor(private readonly ask: (program: string, params?: Arguments) => Promise<ResultFrame>) {}

  forget(): void {
    this.stored.clear();
  }

  sent({ program }: Request): void {
    if (declaredIn(program).size > 0) this.forget();
  }

  /** Only a fresh catalog may refuse, or say that a relation is missing. */
  isKnown({ uses, program, reply }: Request): boolean {
    if (uses === undefined) return true;
    if (reply === "pong") return false; // The server does not check a ping.
    const declared = declaredIn(program);
    return (
      uses.defined.length === 0 &&
      [...uses.atoms.keys()].every(({ name }) => declared.has(name) || this.stored.has(name)) &&
      this.misfit(uses, declared) === undefined
    );
  }

  /** Reads the declarations, and throws `CompileError` unless they fit. */
  async check(uses: Uses, program = ""): Promise<void> {
    this.restricted = !(await allowed(this.readCatalog()));
    // If this is denied, so is the request itself.
    if (this.restricted) for (const atom of uses.atoms.values()) await allowed(this.readNames(atom));
    const fault = this.misfit(uses, declaredIn(program));
    if (fault !== undefined) throw new CompileError(fault);
  }

  /** The request to send for one that fits. It may throw `CompileError`. */
  fitted(request: Request): Request {
    const { uses, widened, program = "" } = request;
    if (uses === undefined) return request;
    const wider = [...uses.atoms.keys(), ...uses.defined].flatMap((schema) => {
      const stored = this.stored.get(schema.name);
      if (!stored || !isExtension(stored, schema.layout) || uses.heads.has(schema.name)) return [];
      const isReshaped = Array.from(program.matchAll(RESHAPING)).some(([, name]) => name === schema.name);
      return isReshaped ? [] : [[schema, stored] as const];
    });
    if (widened && wider.length > 0) {
      const again = widened(new Map(wider));
      request = { ...again, frame: { ...request.frame, ...again.frame } };
    }
    if (uses.defined.length === 0) return request;
    const kept = this.keepingVersions(request.program ?? "", uses);
    return { ...request, program: kept, frame: { ...request.frame, program: kept } };
  }

  /** What the program's raw IQL declares is its author's to get right. */
  private misfit(uses: Uses, declared: Set<string>): string | undefined {
    const { atoms, inserted, defined, decimals, repeats, needsAllColumns } = uses;
    for (const schema of atoms.keys()) {
      const { name, layout } = schema;
      const own = defined.filter((each) => each.name === name).at(-1);
      if (defined.includes(schema) || (own === undefined && declared.has(name))) continue;
      const stored = own?.layout ?? this.stored.get(name) ?? { name, names: [], types: [], key: [] };
      if (needsAllColumns && isExtension(stored, layout))
        return `${name} lacks the column ${stored.names[layout.names.length]} here. ${needsAllColumns} needs them all`;
      // A restricted key cannot see the settings, and the server refuses its writes.
      const writes = inserted.has(schema) && !this.restricted;
      const fault = misorder(layout, stored) ?? (writes ? missingSetting(layout, stored) : undefined);
      if (fault !== undefined) return fault;
    }
    for (const [name, positions] of this.restricted ? [] : decimals) {
      // A named type may stand for `decimal`.
      const at = [...positions].find((each) => !/^(?:decimal|[A-Z])/.test(this.stored.get(name)?.types[each] ?? ""));
      if (at === undefined || declared.has(name)) continue;
      return `Column ${at + 1} of ${name} is not declared decimal in the graph, so it would round a decimal to a float`;
    }
    // A replace counts only what differs from before, so its reply cannot show that rows were merged.
    for (const [name, [earlier, later]] of repeats) {
      if (this.stored.get(name)?.key.length) continue;
      return (
        `Rows ${earlier} and ${later} for ${name} are equal, and a relation holds a row once, so a total would ` +
        "miss one. Add a column that tells them apart, or remove the repeats"
      );
    }
    return undefined;
  }

  private async readCatalog(): Promise<void> {
    const [catalog, settings] = await Promise.all([this.ask(".catalog"), this.ask(".key\n.expire")]);
    const stored = new Map<string, Layout>();
    for (const [name, arity, columns] of catalog.rows as [string, number, string | null][]) {
      const names = columns?.match(/^\w+/gm) ?? Array.from({ length: arity }, (_, at) => `col${at}`);
      stored.set(name, { name, names, types: columns?.replace(/^\w+: /gm, "").split("\n") ?? [], key: [] });
    }
    for (const [line] of settings.rows as [string][]) {
      const [, name = "", key, version, expires] = /^ {2}(\w+)(?:\((.*)\)(?: version (\S+))?| (\S+))/.exec(line) ?? [];
      const layout = stored.get(name);
      if (layout) stored.set(name, key ? { ...layout, key: key.split(", "), version } : { ...layout, expires });
    }
    this.stored = stored;
  }

  /** A restricted key learns them from an empty answer, which it may have with its own constants. */
  private async readNames({ schema: { name }, args }: Atom): Promise<void> {
    if (args.length === 0) return;
    const writer = new Writer();
    const terms = args.map((arg) => (arg?.write(new Writer()).match(/^\$\w+$/) ? arg.write(writer) : "_"));
    const { columns } = await this.ask(`?${name}(${terms.join(", ")}), limit(0)`, writer.params);
    this.stored.set(name, { name, names: columns, types: [], key: [] });
  }

  /** A `.key` replaces the version, its tombstones and its `keep`, so none is sent over a version. */
  private keepingVersions(program: string, { defined }: Uses): string {
    const current = new Map(this.stored);
    const lines = program.split("\n");
    for (const { name, layout } of defined) {
      if (layout.key.length === 0 || new RegExp(`^\\s*\\.key\\s+${name}\\s+off\\b`, "m").test(program)) continue;
      const former = current.get(name);
      if (former?.version === undefined) current.set(name, layout);
      else if (hasKeyOf(former, layout)) lines.splice(lines.lastIndexOf(`.key ${keyClause(layout)}`), 1);
      else {
        throw new CompileError(
          `The graph has the key ${keyClause(former)}. Defining ${keyClause(layout)} would forget its versions, so ` +
            `a late event could replace or bring back a row. Make them agree, or first run .key ${name} off`,
        );
      }
    }
    return lines.join("\n");
  }
}

/** The field with which the server refuses a request whose columns have been moved. */
export function expectedColumns(uses: Uses | undefined, program?: string): { expect_columns?: object } {
  if (uses === undefined) return {};
  const declared = declaredIn(program);
  const used = [...uses.atoms.keys()].filter(({ name }) => !declared.has(name));
  if (used.length === 0) return {};
  return { expect_columns: Object.fromEntries(used.map(({ name, layout }) => [name, layout.names])) };
}

function declaredIn(program = ""): Set<string> {
  return new Set(Array.from(program.matchAll(DECLARATION), ([, schema, other]) => schema ?? other ?? ""));
}

async function allowed(work: Promise<void>): Promise<boolean> {
  try {
    await work;
    return true;
  } catch (error) {
    if (error instanceof QueryError && error.code === "access_denied") return false;
    throw error;
  }
}

function plain(column: string): string {
  return column.replaceAll("_", "").toLowerCase();
}

/** Whether `stored` has the columns of `own`, by their names, and then more. */
function isExtension(stored: Layout, own: Layout): boolean {
  return (
    stored.names.length > own.names.length &&
    own.names.every((name, at) => plain(name) === plain(stored.names[at] ?? ""))
  );
}

/** Other names for the same positions are fine. A name that stands elsewhere is not, however it is cased. */
function misorder({ name, names }: Layout, stored: Layout): string | undefined {
  const theirs = stored.names.map(plain);
  const at = names.map(plain).findIndex((column, index) => theirs.includes(column) && theirs[index] !== column);
  if (at < 0) return undefined;
  return (
    `${name}.${names[at]} is column ${at + 1} here and another in the graph, and values go by position. ` +
    `Put the columns in this order: ${stored.names.join(", ")}`
  );
}

function positions({ names }: Layout, ...columns: (string | undefined)[]): string {
  return names.flatMap((column, at) => (columns.includes(column) ? [at] : [])).join();
}

/** A declaration that names no version agrees with any. */
function hasKeyOf(stored: Layout, own: Layout): boolean {
  return (
    positions(stored, ...stored.key) === positions(own, ...own.key) &&
    (own.version === undefined || positions(stored, stored.version) === positions(own, own.version))
  );
}

function missingSetting(own: Layout, stored: Layout): string | undefined {
  const fault = (wanted: string, found: string | false | undefined): string =>
    `${own.name} has ${wanted} here, but the graph has ${found || "none"}, so it would keep other rows than you ` +
    "declared. Have an editor define it first, or make the declaration agree";
  if (own.key.length > 0 && !hasKeyOf(stored, own))
    return fault(`the key ${keyClause(own)}`, stored.key.length > 0 && keyClause(stored));
  if (own.expires !== undefined && positions(stored, stored.expires) !== positions(own, own.expires))
    return fault(`an expiry by ${own.expires}`, stored.expires && `one by ${stored.expires}`);
  return undefined;
}
