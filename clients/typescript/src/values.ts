/** Values, as JavaScript holds them and as frames spell them. */
import { compareDecimals, Decimal, decimal } from "./decimal.js";
import { CompileError } from "./errors.js";

/** A float whose value is whole, such as `1.0`. A plain `1` is an int, and to Entail the two differ. */
export class Float {
  constructor(readonly value: number) {}

  valueOf(): number {
    return this.value;
  }

  toJSON(): number {
    return this.value;
  }

  toString(): string {
    const text = Object.is(this.value, -0) ? "-0" : String(this.value);
    return /^-?\d+$/.test(text) ? `${text}.0` : text;
  }
}

/** Marks a number as a float, even if it is whole. */
export function float(value: number): Float {
  return new Float(value);
}

/** A `number` is an int if it is a safe integer other than -0, and otherwise a float. A larger int is a `bigint`. */
export type Value = null | boolean | number | bigint | Float | Decimal | string | number[];
export type VectorInput = readonly number[] | Float32Array | Float64Array;
/** What may be sent: a value, a typed array for a vector, or a `Date` for its milliseconds. */
export type Input = Value | VectorInput | Date;
/** A list of any values may stand after an `in`. */
export type Param = Input | readonly Input[];
export type Params = Readonly<Record<string, Param>>;

/** The list after an `in`. Unlike a vector's elements, its values stay as they are. */
export class Items {
  readonly values: readonly unknown[];

  constructor(values: unknown) {
    if (!isVector(values)) throw new CompileError("`in` takes an array of values");
    this.values = Array.from(values);
  }
}

/** Parameters, once it is known which of them follow an `in`. */
export type Arguments = Readonly<Record<string, Param | Items>>;

export function isInt(value: unknown): boolean {
  return typeof value === "bigint" || (Number.isSafeInteger(value) && !Object.is(value, -0));
}

export function isVector(value: unknown): value is VectorInput {
  return Array.isArray(value) || value instanceof Float32Array || value instanceof Float64Array;
}

/** A value's JSON, with every digit of an int and the point of a float. */
export function formatValue(value: Value): string {
  if (Array.isArray(value)) return `[${value.map((element) => float(element).toString()).join(",")}]`;
  if (typeof value === "string") return JSON.stringify(value);
  return typeof value === "number" && !isInt(value) ? float(value).toString() : String(value);
}

/** Equal for two rows exactly when they are identical. */
export function rowKey(row: readonly Value[]): string {
  return row.map(formatValue).join(",");
}

/** The JSON that a request carries for a value. `place` names the value in an error, which never shows it. */
export function encodeValue(value: unknown, place: string): string {
  const refuse = (fault: string): never => {
    throw new CompileError(`${place} ${fault}`);
  };
  if (value === null || typeof value === "boolean") return String(value);
  if (typeof value === "string") {
    return /\p{Surrogate}/u.test(value) ? refuse("holds half of a surrogate pair") : JSON.stringify(value);
  }
  if (typeof value === "bigint") {
    return BigInt.asIntN(64, value) === value ? String(value) : refuse("does not fit in 64 bits");
  }
  if (value instanceof Date) return isInt(value.getTime()) ? String(value.getTime()) : refuse("is an invalid Date");
  if (typeof value === "number" && isInt(value)) return String(value);
  if (typeof value === "number" || value instanceof Float) {
    const number = value.valueOf();
    return Number.isFinite(number) ? `{"float":${float(number).toString()}}` : refuse("is NaN or infinite");
  }
  if (value instanceof Decimal) {
    // Without an exponent, the server would take a whole number for an int that is too large.
    return /^-?\d{19,}$/.test(value.text) ? `${value.text}e0` : value.text;
  }
  if (value instanceof Items) {
    const items = value.values.map((item) =>
      isVector(item) ? refuse("has a list in its list") : encodeValue(item, place),
    );
    return `[${items.map((item) => item.replace(/^\{"float":(.*)\}$/, "$1")).join(",")}]`;
  }
  if (isVector(value)) {
    const elements = Array.from<unknown, string>(value, (element) =>
      typeof element === "number" && Number.isFinite(Math.fround(element))
        ? float(element).toString()
        : refuse("has an element that is no finite 32-bit float"),
    );
    return `[${elements.join(",")}]`;
  }
  return refuse(`is ${value === undefined ? "undefined" : `of type ${typeof value}`}, which Entail cannot store`);
}

export function encodeParams(params: Arguments): string {
  const fields = Object.entries(params).map(
    ([name, value]) => `${JSON.stringify(name)}:${encodeValue(value, `The parameter $${name}`)}`,
  );
  return `{${fields.join(",")}}`;
}

/** The server's value order: null, bools, numbers (an int before an equal float), strings by bytes, vectors. */
export function compareValues(left: Value, right: Value): number {
  const byKind = kindRank(left) - kindRank(right);
  if (byKind !== 0 || left === null || right === null) return byKind;
  if (typeof left === "string") return compareText(left, right as string);
  if (Array.isArray(left)) {
    const other = right as number[];
    const at = left.findIndex((element, index) => !Object.is(element, other[index]));
    return left.length - other.length || (at < 0 ? 0 : compareValues(float(left[at] ?? 0), float(other[at] ?? 0)));
  }
  const isExact = (value: Value): value is Decimal | number | bigint => value instanceof Decimal || isInt(value);
  if ((left instanceof Decimal || right instanceof Decimal) && isExact(left) && isExact(right))
    return compareDecimals(decimal(left), decimal(right));
  const plain = (value: NonNullable<Value>): NonNullable<unknown> =>
    value instanceof Decimal ? value.toNumber() : value.valueOf();
  const [a, b] = [plain(left), plain(right)];
  if (a < b) return -1;
  if (a > b) return 1;
  return Number(isInt(right)) - Number(isInt(left));
}

function kindRank(value: Value): number {
  if (value === null) return 0;
  if (typeof value === "boolean") return 1;
  if (typeof value === "string") return 3;
  return Array.isArray(value) ? 4 : 2;
}

/** UTF-8 sorts as code points do, and `<` on strings does not. */
function compareText(left: string, right: string): number {
  let at = 0;
  while (at < left.length && left[at] === right[at]) at++;
  return (left.codePointAt(at) ?? -1) - (right.codePointAt(at) ?? -1);
}
