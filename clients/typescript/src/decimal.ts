/** Exact decimal numbers, kept as their digits. */
import { CompileError } from "./errors.js";

const MOST_DIGITS = 38;

/** It keeps its scale, so `10.10` has two places. To compute with it, use a query or give its text to a library. */
export class Decimal {
  /** All its digits, with no exponent. */
  readonly text: string;

  /** @internal */
  constructor(text: string) {
    this.text = text;
  }

  toString(): string {
    return this.text;
  }

  /** A string, since a reader of JSON would round a number. */
  toJSON(): string {
    return this.text;
  }

  /** The nearest float. */
  toNumber(): number {
    return Number(this.text);
  }

  /** Otherwise `+` would join the digits, and `<` compare them as text. */
  valueOf(): never {
    throw new TypeError("A Decimal does not work with operators: use compareValues, its text or toNumber()");
  }
}

/** Takes text such as `"10.10"`, or a whole number. A number with a fraction is refused, since it is a float. */
export function decimal(value: string | bigint | number | Decimal): Decimal {
  if (value instanceof Decimal) return value;
  const isExact = typeof value === "string" || typeof value === "bigint" || Number.isSafeInteger(value);
  const [, sign, digits, fraction = ""] = (isExact && /^([+-]?)(\d+)(?:\.(\d+))?$/.exec(String(value))) || [];
  if (digits === undefined) throw new CompileError('A decimal is made of text such as "10.10", or a whole number');
  const whole = digits.replace(/^0+/, "");
  if (whole.length + fraction.length > MOST_DIGITS) throw new CompileError(`A decimal may have ${MOST_DIGITS} digits`);
  const isNegative = sign === "-" && /[1-9]/.test(whole + fraction);
  return new Decimal(`${isNegative ? "-" : ""}${whole || "0"}${fraction && "."}${fraction}`);
}

/** The same for equal values. */
export function withoutScale({ text }: Decimal): Decimal {
  return new Decimal(text.includes(".") ? text.replace(/\.?0*$/, "") : text);
}

export function compareDecimals(left: Decimal, right: Decimal): number {
  const scaled = ({ text }: Decimal): bigint => {
    const [whole, fraction = ""] = text.split(".");
    return BigInt(`${whole}${fraction.padEnd(MOST_DIGITS, "0")}`);
  };
  return Math.sign(Number(scaled(left) - scaled(right)));
}
