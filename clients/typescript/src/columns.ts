/** Column types: what each takes, what it gives back, and the conversions both ways. */
import { Decimal, decimal } from "./decimal.js";
import { CompileError } from "./errors.js";
import { Float, float, type Input, isInt, isVector, type Value, type VectorInput } from "./values.js";

type BaseType =
  "int" | "bigint" | "float" | "decimal" | "string" | "bool" | "timestamp" | "vector" | `vector(${number})` | "any";
/** With a `?` at its end, a column also takes `null`, and may be left out of an insert. */
export type ColumnType = BaseType | `${BaseType}?`;
export type Columns = Readonly<Record<string, ColumnType>>;

interface Outputs {
  int: number;
  bigint: bigint;
  float: number;
  decimal: Decimal;
  string: string;
  bool: boolean;
  timestamp: number;
  any: Value;
}

interface Inputs extends Omit<Outputs, "bigint" | "decimal" | "timestamp" | "any"> {
  decimal: Decimal | string | bigint;
  bigint: bigint | number;
  timestamp: number | Date;
  any: Input;
}

export type OutputOf<T> = T extends `${infer Base}?`
  ? OutputOf<Base> | null
  : T extends keyof Outputs
    ? Outputs[T]
    : number[];
export type InputOf<T> = T extends `${infer Base}?`
  ? InputOf<Base> | null
  : T extends keyof Inputs
    ? Inputs[T]
    : VectorInput;

/** A row as it is read. */
export type Row<C> = { -readonly [K in keyof C]: OutputOf<C[K]> };
/** A row as it is written. */
export type NewRow<C> = { readonly [K in keyof C as C[K] extends `${string}?` ? never : K]: InputOf<C[K]> } & {
  readonly [K in keyof C as C[K] extends `${string}?` ? K : never]?: InputOf<C[K]>;
};

const ACCEPTS: Readonly<Record<string, (value: unknown) => boolean>> = {
  int: isWhole,
  bigint: isWhole,
  timestamp: (value) => isWhole(value) || value instanceof Date,
  float: (value) => typeof value === "number" || value instanceof Float,
  decimal: (value) => value instanceof Decimal || typeof value === "string" || isWhole(value),
  string: (value) => typeof value === "string",
  bool: (value) => typeof value === "boolean",
  vector: isVector,
  any: (value) => value !== undefined && !(value instanceof Decimal),
};

function isWhole(value: unknown): boolean {
  return isInt(value) || value === 0;
}

export function baseOf(type: ColumnType): string {
  return /^[a-z]*/.exec(type)?.[0] ?? "";
}

/** The type as a schema spells it. */
export function schemaType(type: ColumnType, place: string): string {
  if (!/^(?:int|bigint|float|decimal|string|bool|timestamp|any|vector(?:\(\d+\))?)\??$/.test(type)) {
    throw new CompileError(`${place} has the unknown type ${JSON.stringify(type)}`);
  }
  return type.replace("bigint", "int").replace("any?", "any");
}

export function toColumn(type: ColumnType, value: unknown, place: string): Input {
  if ((value === undefined || value === null) && type.endsWith("?")) return null;
  const base = baseOf(type);
  if (!ACCEPTS[base]?.(value)) {
    const hint =
      typeof value === "number" && Number.isInteger(value) && /int/.test(base) ? "; past 2^53, pass a bigint" : "";
    throw new CompileError(`${place} ${value === undefined ? "is missing" : `is not of the type ${type}${hint}`}`);
  }
  if (base === "decimal") {
    try {
      return decimal(value as string);
    } catch (error) {
      throw new CompileError(`${place}: ${(error as Error).message}`);
    }
  }
  if (typeof value !== "number" || base === "any") return value as Input;
  // Adding 0 turns -0, which would be sent as a float, into the int.
  return base === "float" ? float(value) : value + 0;
}

export function fromColumn(type: ColumnType, value: Value): Value {
  if (value instanceof Float && type.startsWith("float")) return value.value;
  return typeof value === "number" && type.startsWith("bigint") && isInt(value) ? BigInt(value) : value;
}
