// What the browser remembers. Storage may be off or full, and the console then just forgets.

type Place = "localStorage" | "sessionStorage";

export function recall<T>(key: string, otherwise: T, place: Place = "localStorage"): T {
  try {
    const value: unknown = JSON.parse(window[place].getItem(`entail.${key}`) ?? "null");
    const fits =
      value !== null && typeof value === typeof otherwise && Array.isArray(value) === Array.isArray(otherwise);
    return fits ? (value as T) : otherwise;
  } catch {
    return otherwise;
  }
}

/** `undefined` removes it. */
export function remember(key: string, value: unknown, place: Place = "localStorage"): void {
  try {
    if (value === undefined) window[place].removeItem(`entail.${key}`);
    else window[place].setItem(`entail.${key}`, JSON.stringify(value));
  } catch {
    return;
  }
}
