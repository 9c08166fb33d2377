/** Conditional writes. They keep the values of columns that a relation has gained and its declaration lacks. */
import { CompileError } from "./errors.js";
import type { Writer } from "./iql.js";
import {
  type Argument,
  type Atom,
  type Condition,
  lacking,
  wholeAtom,
  writeAtom,
  writeBody,
  writeTarget,
} from "./query.js";
import { asValue, Variable } from "./terms.js";

/** Each of `deletes` is a condition too. */
export function writeChange(
  deletes: readonly Atom[],
  inserts: readonly Atom[],
  where: readonly Condition[],
  writer: Writer,
): string[] {
  const whole = deletes.map((atom, at) => wholeAtom(widened(atom, unknown(atom, `_old${at}c`, writer)), `_t${at}c`));
  const removed = whole.map((atom) => writeAtom(atom, writer));
  const body = [...removed, ...writeBody(where, writer)];
  const added = inserts.map((atom, at) => {
    writer.uses.rows(atom.schema, true);
    const { values, lookup } = keptValues(atom, whole, `_kept${at}c`, writer);
    if (lookup) body.push(`optional ${writeAtom(lookup, writer)}`);
    return writeTarget(widened(atom, values), writer);
  });
  if (body.length === 0) return added.map((row) => `+${row}`);
  const targets = [...removed.map((row) => `-${row}`), ...added.map((row) => `+${row}`)];
  return [`${removed.length === 0 ? `insert ${added.join(", ")}` : targets.join(", ")} <- ${body.join(", ")}`];
}

function unknown(atom: Atom, prefix: string, writer: Writer): Argument[] {
  return Array.from({ length: lacking(atom, writer) }, (_, at) => new Variable(`${prefix}${at}`, "any"));
}

function widened({ schema, args }: Atom, more: readonly Argument[]): Atom {
  return { schema, args: [...args, ...more] };
}

/** Those of the row that `atom` takes the place of, and the pattern that finds it. */
function keptValues(
  atom: Atom,
  removed: readonly Atom[],
  prefix: string,
  writer: Writer,
): { values: readonly Argument[]; lookup?: Atom } {
  const { schema, args } = atom;
  const stored = writer.wider.get(schema);
  if (stored === undefined) return { values: [] };
  const [former, ...others] = removed.filter((each) => each.schema.name === schema.name);
  if (former && others.length === 0) return { values: former.args.slice(args.length) };
  const values = unknown(atom, prefix, writer);
  const key = stored.key.map((column) => stored.names.indexOf(column));
  if (key.length > 0 && key.every((position) => position < args.length)) {
    const sameKey = args.map((arg, position) => (key.includes(position) ? (arg ?? asValue(null)) : undefined));
    return { values, lookup: { schema, args: [...sameKey, ...values] } };
  }
  if (former === undefined) return { values: values.map(() => undefined) };
  throw new CompileError(
    `${schema.name} lacks the column ${stored.names[args.length]} here, whose values this update would lose. Add it`,
  );
}
