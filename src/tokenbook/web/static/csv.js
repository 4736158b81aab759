// A table as RFC 4180 CSV in which no cell is a formula, as render/csv_text.py writes it.

import { exactDollars, plain } from "./format.js";
import { h } from "./dom.js";

const KEPT_MS = 60_000; // For the browser to read it in.

function csvCell(value) {
  if (typeof value === "bigint") return exactDollars(value);
  if (typeof value !== "string") return value ?? "";
  const text = plain(value, Infinity).replace(/^(?= *[=+\-@])/, "'");
  return /[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** There is no total row, so that a column can be summed. */
export function saveCsv(name, columns, rows) {
  const lines = [columns.map(({ title }) => title), ...rows.map((row) => columns.map(({ value }) => value(row)))];
  const href = URL.createObjectURL(new Blob(lines.map((line) => `${line.map(csvCell).join(",")}\r\n`), { type: "text/csv" }));
  h("a", { href, download: `tokenbook-${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), KEPT_MS);
}
