/** Variables, and the expressions, tests and aggregates that are built from them. */
import { type Columns, type ColumnType, type OutputOf, schemaType } from "./columns.js";
import { Decimal } from "./decimal.js";
import { CompileError } from "./errors.js";
import { identifier, wholeNumber, type Writer } from "./iql.js";
import { float, type Input, Items, type Value, type VectorInput } from "./values.js";

type Write = (writer: Writer) => string;
type Numeric = number | bigint | Decimal;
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

  /** Tests this term, or binds this variable to each item. A term stands for the text of a JSON array. */
  in<S>(this: Term<S>, items: readonly Operand<S>[] | Term<unknown>): Test {
    return this.membership("in", items);
  }

  notIn<S>(this: Term<S>, items: readonly Operand<S>[] | Term<unknown>): Test {
    return this.membership("not in", items);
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

  /** Gives a float, unless a side is a decimal. */
  dividedBy<S>(this: Term<S>, other: Operand<number>): Term<S extends Decimal ? Decimal : number> {
    return this.arithmetic("/", other, this.type.startsWith("decimal") ? this.type : "float");
  }

  /** Whole division, as the function `div` does it. */
  div(other: Operand<number>): Term<T> {
    return call("div", this, other as Term<unknown> | Input);
  }

  mod(other: Operand<number>): Term<T> {
    return this.arithmetic("%", other);
  }

  private arithmetic<R>(operator: string, other: unknown, type = this.type): Term<R> {
    const write = this.infix(operator, other);
    return new Term((writer) => `(${write(writer)})`, type);
  }

  private membership(operator: string, items: readonly unknown[] | Term<unknown>): Test {
    if (items instanceof Term) return new Test(this.infix(operator, call("json_items", items)));
    const list = new Items(items);
    const hasTerms = list.values.some((item) => item instanceof Term);
    return new Test(this.infix(operator, hasTerms ? tupleOf(list.values) : asValue(list)));
  }

  private infix(operator: string, other: unknown): Write {
    const right = asTerm(typeof other === "number" && this.type.startsWith("float") ? float(other) : other);
    return (writer) => `${this.write(writer)} ${operator} ${right.write(writer)}`;
  }
}

export interface Order<By = Variable<unknown>> {
  readonly variable: By;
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

/** Stands in the head of a rule or in a `select`, whose other columns are then the key of its groups. */
export class Aggregate<out T = unknown> {
  declare private readonly kind: "aggregate";
  declare protected readonly yields: T;

  /** @internal */
  readonly write: Write;
  /** @internal */
  readonly type: ColumnType;
  /** @internal The columns that it fills. */
  readonly width: number;

  /** @internal */
  constructor(text: string, type: ColumnType, width = 1) {
    this.write = () => text;
    this.type = type;
    this.width = width;
  }

  asc(): Order<Aggregate> {
    return { variable: this, descending: false };
  }

  desc(): Order<Aggregate> {
    return { variable: this, descending: true };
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

export function asValue(value: Input | Items): Term<unknown> {
  return new Term((writer) => writer.value(value), "any");
}

/** A bare number is a decimal only beside another, so a `Decimal` says what it is. */
export function asTerm(operand: unknown): Term<unknown> {
  if (operand instanceof Decimal) return call("to_decimal", operand.text);
  return operand instanceof Term ? operand : asValue(operand as Input);
}

export function tupleOf(operands: readonly unknown[]): Term<unknown> {
  return new Term((writer) => `(${operands.map((operand) => asTerm(operand).write(writer)).join(", ")})`, "any");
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

/** It gives a value of its variable's type. */
function aggregate(name: string): <T>(over: Variable<T>) => Aggregate<T> {
  return (over) => new Aggregate(`${name}<${over.name}>`, over.type);
}

export const sum = aggregate("sum");
export const min = aggregate("min");
export const max = aggregate("max");
export const median = aggregate("median");

/** With no variable, it counts every solution. */
export function count(over?: Variable<unknown>): Aggregate<number> {
  return new Aggregate(`count<${over?.name ?? "_"}>`, "int");
}

export function countDistinct(over: Variable<unknown>): Aggregate<number> {
  return new Aggregate(`count_distinct<${over.name}>`, "int");
}

export function avg<T>(over: Variable<T>): Aggregate<T extends Decimal | null ? T : number> {
  return new Aggregate(`avg<${over.name}>`, "float");
}

/** The least value that `percent` of all are at or below. */
export function percentile<T>(percent: number, over: Variable<T>): Aggregate<T> {
  if (typeof percent !== "number" || !(percent >= 0 && percent <= 100))
    throw new CompileError("A percentile is a number from 0 to 100");
  return new Aggregate(`percentile<${percent}, ${over.name}>`, over.type);
}

/** The values in order, as the text of a JSON array. */
export function collect(over: Variable<unknown>): Aggregate<string> {
  return new Aggregate(`collect<${over.name}>`, "string");
}

/** The best `k` of each group, by the one column that is marked. It fills that many columns, from the one it is given for. */
export function topK(k: number, ...columns: (Variable<unknown> | Order)[]): Aggregate {
  const terms = columns.map((column) => (column instanceof Variable ? column.name : marked(column)));
  return new Aggregate(`top_k<${wholeNumber(k, "k")}, ${terms.join(", ")}>`, "any", columns.length);
}
