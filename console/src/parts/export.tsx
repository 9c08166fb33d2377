import { Download } from "lucide-preact";
import type { JSX } from "preact";

import type { Value } from "../client.js";
import { plainText, rowText, type Row } from "../iql/values.js";
import { Button } from "../ui/controls.js";

/** A spreadsheet runs text that starts like a formula, quoted or not. An apostrophe keeps it text. */
function csvField(value: Value): string {
  if (value === null) return "";
  if (typeof value !== "string" && !Array.isArray(value)) return plainText(value);
  const text = plainText(value);
  return `"${(/^(\s*[=+\-@＝＋－＠]|[\t\r\n])/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

/** The byte order mark tells Excel that it is UTF-8. */
const csv = (columns: readonly string[], rows: readonly Row[]): string =>
  `\ufeff${[columns, ...rows].map((row) => `${row.map(csvField).join(",")}\r\n`).join("")}`;

/** Rows are lists, since two columns may have one name. */
const json = (columns: readonly string[], rows: readonly Row[]): string =>
  `{"columns": [${rowText(columns)}], "rows": [\n${rows.map((row) => `[${rowText(row)}]`).join(",\n")}\n]}\n`;

function save(name: string, type: string, text: string): void {
  const anchor = document.createElement("a");
  anchor.href = URL.createObjectURL(new Blob([text], { type }));
  anchor.download = name;
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

export function Export({
  name,
  columns,
  rows,
}: {
  name: string;
  columns: readonly string[];
  rows: () => readonly Row[];
}): JSX.Element {
  return (
    <>
      <Button
        kind="quiet"
        icon={Download}
        label="Export CSV"
        onClick={() => save(`${name}.csv`, "text/csv", csv(columns, rows()))}
      >
        CSV
      </Button>
      <Button
        kind="quiet"
        icon={Download}
        label="Export JSON"
        onClick={() => save(`${name}.json`, "application/json", json(columns, rows()))}
      >
        JSON
      </Button>
    </>
  );
}
