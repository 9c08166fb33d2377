// What build.js makes importable.
declare module "manual" {
  const pages: Record<string, string>;
  export default pages;
}

declare module "*.iql" {
  const text: string;
  export default text;
}
