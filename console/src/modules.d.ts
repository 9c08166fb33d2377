// What build.js provides.

/** Each function of the manual, with its arguments in brackets. */
declare const FUNCTION_ARGUMENTS: Record<string, string>;

declare module "*.iql" {
  const text: string;
  export default text;
}
