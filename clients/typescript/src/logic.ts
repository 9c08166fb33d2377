/** Choices, optional rows, and comparisons of several values at once. */
import { CompileError } from "./errors.js";
import { type Condition, type Pattern, writeAtom, writeBody } from "./query.js";
import { asTerm, type Operand, Term, Test, tupleOf } from "./terms.js";
import type { Input } from "./values.js";

function group(separator: string, conditions: readonly Condition[]): Test {
  if (conditions.length === 0) throw new CompileError("`or` and `and` need at least one condition");
  return new Test((writer) => `(${writeBody(conditions, writer).join(separator)})`);
}

/** Holds if any of them does. A solution that several give counts once. */
export function or(...conditions: Condition[]): Test {
  return group(" or ", conditions);
}

/** Several conditions as one, for `or` and `ifElse`. */
export function and(...conditions: Condition[]): Test {
  return group(", ", conditions);
}

/** Always holds. If no row matches, the variables that only this pattern binds are `null`. */
export function optional(pattern: Pattern<unknown>): Test {
  const { atom } = pattern.parts;
  return new Test((writer) => `optional ${writeAtom(atom, writer)}`);
}

type Yields<B> = B extends Term<infer T> ? T : B extends Date ? number : B;

/** The test compares values. It cannot match rows. */
export function ifElse<A extends Term<unknown> | Input, B extends Term<unknown> | Input>(
  test: Condition,
  then: A,
  otherwise: B,
): Term<Yields<A | B>> {
  const [first, second] = [asTerm(then), asTerm(otherwise)];
  return new Term(
    (writer) => `if(${and(test).write(writer)}, ${first.write(writer)}, ${second.write(writer)})`,
    first.type === "any" ? second.type : first.type,
  );
}

type Operands<Terms> = { readonly [K in keyof Terms]: Terms[K] extends Term<infer T> ? Operand<T> : never };
export type TermRow<Terms> = Readonly<Record<"lt" | "le" | "gt" | "ge", (other: Operands<Terms>) => Test>>;

/** Compares as `orderBy` sorts: from the left, with `null` least. For paging: `rowOf(due, id).gt([last.due, last.id])`. */
export function rowOf<Terms extends [Term<unknown>, Term<unknown>, ...Term<unknown>[]]>(
  ...terms: Terms
): TermRow<Terms> {
  const compare = (operator: string) => (other: readonly unknown[]) => {
    if (!Array.isArray(other) || other.length !== terms.length)
      throw new CompileError(`This row compares with an array of ${terms.length} values`);
    const [left, right] = [tupleOf(terms), tupleOf(Array.from(other))];
    return new Test((writer) => `${left.write(writer)} ${operator} ${right.write(writer)}`);
  };
  return { lt: compare("<"), le: compare("<="), gt: compare(">"), ge: compare(">=") };
}
