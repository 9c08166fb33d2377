export const number = (value: number): string => value.toLocaleString("en-US");

export const count = (value: number, noun: string, plural = `${noun}s`): string =>
  `${number(value)} ${value === 1 ? noun : plural}`;

export const rounded = (value: number): string =>
  value >= 1000 ? number(Math.round(value)) : String(Number(value.toPrecision(3)));

export function bytes(value: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  return `${rounded(value / 1024 ** power)} ${units[power] ?? ""}`;
}

export function duration(ms: number): string {
  if (ms >= 172_800_000) return `${rounded(ms / 86_400_000)} days`;
  if (ms >= 7_200_000) return `${rounded(ms / 3_600_000)} h`;
  if (ms >= 120_000) return `${Math.round(ms / 60_000)} min`;
  if (ms >= 1000) return `${rounded(ms / 1000)} s`;
  return ms >= 1 || ms === 0 ? `${rounded(ms)} ms` : `${rounded(ms * 1000)} µs`;
}

export const clock = (ms: number): string => new Date(ms).toLocaleTimeString(undefined, { hourCycle: "h23" });

export const date = (ms: number): string =>
  new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

export const shortened = (text: string, most: number): string =>
  text.length <= most ? text : `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…`;
