// The place in the console is the URL's fragment, as in #/explore/road, so the server has one page to serve.
import { signal } from "@preact/signals";

const read = (): string[] => location.hash.replace(/^#\/?/, "").split("/").filter(Boolean);

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

export const link = (...parts: string[]): string => `#/${parts.join("/")}`;

export function go(...parts: string[]): void {
  location.hash = link(...parts);
  route.value = read();
}
