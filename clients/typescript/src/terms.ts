/** Variables, and the expressions, tests and aggregates that are built from them. */
import { type Columns, type ColumnType, type OutputOf, schemaType } from "./columns.js";
import { identifier, wholeNumber, type Writer } from "./iql.js";
import { float, type Input, type Value, type VectorInput } from "./values.js";

type Write = (writer: Writer) => string;
type Numeric = number | bigint;
type Comparable<T> = T extends Numeric ? Numeric : T;
type Literal<T> = T extends Numeric ? Numeric | Date : T extends number[] ? VectorInput : T;
/** A term or a value that can stand beside a term of type `T`. */
export type Operand<T> = Term<Comparable<T> | null> | Literal<T> | null;

/** A comparison or a negation, as a part of a body. */
export class Test {
  declare private readonly kind: "test";

  /** @internal */
  readonly write: Write;

  /** @internal */
  constructor(write: Write) {
    this.write = write;
  }
}

export class Term<out T = Value> {
  declare protected readonly yields: T;

  /** @internal */
  readonly write: Write;
  /** @internal */
  readonly type: ColumnType;

  /** @internal */
  constructor(write: Write, type: ColumnType) {
    this.write = write;
    this.type = type;
  }

  /** Tests for equality, or binds this variable if no pattern does. */
  eq<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix("=", other));
  }

  ne<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix("!=", other));
  }

  lt<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix("<", other));
  }

  le<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix("<=", other));
  }

  gt<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix(">", other));
  }

  ge<S>(this: Term<S>, other: Operand<S>): Test {
    return new Test(this.infix(">=", other));
  }

  plus(other: Operand<number>): Term<T> {
    return this.arithmetic("+", other);
  }

  minus(other: Operand<number>): Term<T> {
    return this.arithmetic("-", other);
  }

  times(other: Operand<number>): Term<T> {
    return this.arithmetic("*", other);
  }

  /** Always gives a float. */
  dividedBy(other: Operand<number>): Term<number> {
    return this.arithmetic("/", other);
  }

  /** Whole division, as the function `div` does it. */
  div(other: Operand<number>): Term<T> {
    return call("div", this, other as Term<unknown> | Input);
  }

  mod(other: Operand<number>): Term<T> {
    return this.arithmetic("%", other);
  }

  private arithmetic<R>(operator: string, other: unknown): Term<R> {
    const write = this.infix(operator, other);
    return new Term((writer) => `(${write(writer)})`, this.type);
  }

  private infix(operator: string, other: unknown): Write {
    const right = asTerm(typeof other === "number" && this.type.startsWith("float") ? float(other) : other);
    return (writer) => `${this.write(writer)} ${operator} ${right.write(writer)}`;
  }
}

export interface Order {
  readonly variable: Variable<unknown>;
  readonly descending: boolean;
}

export class Variable<out T = Value> extends Term<T> {
  /** Its name in IQL. Variables of one name are one variable. */
  readonly name: string;

  /** @internal */
  constructor(name: string, type: ColumnType) {
    super(() => name, type);
    this.name = name;
  }

  asc(): Order {
    return { variable: this, descending: false };
  }

  desc(): Order {
    return { variable: this, descending: true };
  }
}

/** Stands in the head of a rule, whose other columns are then the key of its groups. */
export class Aggregate {
  declare private readonly kind: "aggregate";

  /** @internal */
  readonly write: Write;
  /** @internal The columns that it fills. */
  readonly width: number;

  /** @internal */
  constructor(text: string, width = 1) {
    this.write = () => text;
    this.width = width;
  }
}

/** Makes a variable for each name: `const { id, task } = variables({ id: "int", task: "string" })`. */
export function variables<const C extends Columns>(types: C): { [K in keyof C]: Variable<OutputOf<C[K]>> } {
  const entries = Object.entries(types).map(([name, type]) => {
    schemaType(type, `The variable ${identifier(name, "a variable")}`);
    return [name, new Variable(name.charAt(0).toUpperCase() + name.slice(1), type)];
  });
  return Object.fromEntries(entries) as { [K in keyof C]: Variable<OutputOf<C[K]>> };
}

export function asTerm(operand: unknown): Term<unknown> {
  return operand instanceof Term ? operand : new Term((writer) => writer.value(operand as Input), "any");
}

export function marked({ variable, descending }: Order): string {
  return `${variable.name}:${descending ? "desc" : "asc"}`;
}

/** Any function of docs/functions.md. `T` is what it gives: `call<string>("lower", name)`. */
export function call<T = Value>(name: string, ...args: (Term<unknown> | Input)[]): Term<T> {
  identifier(name, "a function");
  return new Term((writer) => `${name}(${args.map((arg) => asTerm(arg).write(writer)).join(", ")})`, "any");
}

/** The server's clock, in milliseconds since 1970. */
export function now(): Term<number> {
  return call("time_now");
}

function aggregate(name: string): (over: Variable<unknown>) => Aggregate {
  return (over) => new Aggregate(`${name}<${over.name}>`);
}

export const count = aggregate("count");
export const countDistinct = aggregate("count_distinct");
export const sum = aggregate("sum");
export const avg = aggregate("avg");
export const min = aggregate("min");
export const max = aggregate("max");

/** The best `k` of each group, by the one column that is marked. It fills that many columns, from the one it is given for. */
export function topK(k: number, ...columns: (Variable<unknown> | Order)[]): Aggregate {
  const terms = columns.map((column) => (column instanceof Variable ? column.name : marked(column)));
  return new Aggregate(`top_k<${wholeNumber(k, "k")}, ${terms.join(", ")}>`, columns.length);
}
