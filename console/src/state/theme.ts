// The system's theme, until the user picks one.
import { computed, effect, signal } from "@preact/signals";

import { recall, remember } from "./stored.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const systemIsDark = signal(prefersDark.matches);
prefersDark.addEventListener("change", () => (systemIsDark.value = prefersDark.matches));
const picked = signal(recall<string>("theme", ""));

export const isDark = computed(() => (picked.value ? picked.value === "dark" : systemIsDark.value));

effect(() => {
  document.documentElement.dataset.theme = isDark.value ? "dark" : "light";
});

export function toggleTheme(): void {
  picked.value = isDark.value ? "light" : "dark";
  remember("theme", picked.value);
}
