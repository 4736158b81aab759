// Lists that show their first items and more on request, and tables that can also be sorted and saved.

import { capital, count, inOrder, percent, ratio, shortCount } from "./format.js";
import { button, costFigure, countFigure, h, named, redraw } from "./dom.js";
import { saveCsv } from "./csv.js";

const ABOVE_A_MARK = 3;

const arrangements = new Map(); // By a list's name. What the reader has done with it outlasts a redraw.

function arrange(name, changes) {
  arrangements.set(name, { ...arrangements.get(name), ...changes });
  redraw();
}

export const startOver = (name) => arrangements.delete(name);

/** Brings the row at this place of the table's own order into the list, and marks it. */
export function markRow(name, marked, usual) {
  startOver(name);
  arrange(name, { marked, start: marked < usual ? 0 : marked - ABOVE_A_MARK });
}

/** `show(some of the items)`, with the buttons that ask for others. */
export function firstOf(name, items, usual, show, ...actions) {
  const { start = 0, length = usual } = arrangements.get(name) ?? {};
  const [left, back] = [items.length - start - length, Math.min(start, usual)];
  const link = (key, text, changes) => button("link", `${name} ${key}`, () => arrange(name, changes), text);
  const more = link("more", `Show more (${count(left)})`, { length: length + 3 * usual });
  const fewer = link("more", "Show fewer", { start: 0, length: usual });
  return [
    start > 0 && h("p.actions", link("earlier", `Show earlier (${count(start)})`, { start: start - back, length: length + back })),
    show(items.slice(start, start + length)),
    h("p.actions", left > 0 ? more : length > usual && items.length > usual && fewer, actions),
  ];
}

/** Rows without a value come last either way. */
function sortedBy(rows, { value }, isFalling) {
  const compare = (a, b) => (typeof a === "string" ? inOrder(a, b) : (a > b) - (a < b));
  const pairs = rows.map((row) => [value(row) ?? null, row]);
  pairs.sort(([a], [b]) => (a === null) - (b === null) || (a !== null && (isFalling ? -1 : 1) * compare(a, b)));
  return pairs.map(([, row]) => row);
}

function tableRow(columns, row, look) {
  const line = h(`tr.${look}`, columns.map((column) => h(`td${looksOf(column)}`, column.cell(row))));
  if (line.querySelector("button")) {
    line.classList.add("clickable");
    line.onclick = ({ target, currentTarget }) => void (target.closest("button") || currentTarget.querySelector("button").click());
  }
  return line;
}

const looksOf = ({ number, narrow, optional }) => `${number ? ".number" : ""}${narrow ? ".narrow" : ""}${optional ? ".optional" : ""}`;

/**
 * A column is `{title, value(row), cell(row), number, narrow, optional}`. Rows are sorted and saved by `value`, which
 * is text, a number or dollars; a column without `cell` is only saved. An optional one is left out on a phone.
 * A click anywhere in a row goes to its button, if it has one.
 */
export function table(name, given, rows, { usual = Infinity, lookOf = () => "" } = {}) {
  const columns = given.flat().filter(Boolean);
  const shown = columns.filter(({ cell }) => cell);
  const { sorter, isFalling, marked } = arrangements.get(name) ?? {};
  const sorting = shown.find(({ title }) => title === sorter);
  const ordered = sorting ? sortedBy(rows, sorting, isFalling) : rows;
  const head = (column) => {
    const sort = () => arrange(name, { sorter: column.title, isFalling: column === sorting ? !isFalling : column.number, start: 0 });
    const order = column === sorting ? (isFalling ? "descending" : "ascending") : undefined;
    return h(`th${looksOf(column)}`, { scope: "col", "aria-sort": order }, button("", `${name} ${column.title}`, sort, column.title));
  };
  const line = (row) => tableRow(shown, row, `${lookOf(row)}.${row === rows[marked] ? "marked" : ""}`);
  const save = button("link.save", `${name} csv`, () => saveCsv(name, columns, ordered), "CSV");
  save.title = "Save every row of this table";
  return firstOf(name, ordered, usual, (some) => h("table", h("thead", h("tr", shown.map(head))), h("tbody", some.map(line))), save);
}

export const nameColumn = (field, more) => ({ title: capital(field), value: (row) => row[field], cell: (row) => named(field, row[field]), ...more });
export const countColumn = (title, field, more) => ({ title, value: (row) => row[field], cell: (row) => countFigure(row[field]), number: true, ...more });
export const tokensColumn = (more) => countColumn("Tokens", "total", { cell: (sum) => countFigure(sum.total, shortCount), ...more });
/** `partOf(row)` is null for a share that is not known. */
export const shareColumn = (partOf, all) => ({
  title: "Share",
  value: (row) => (partOf(row) === null ? null : ratio(partOf(row), all)),
  cell: (row) => h("span.muted", partOf(row) === null ? "-" : percent(partOf(row), all)),
  number: true,
});
/** In a file, a second column says what ~ and - do on the page. */
export const costColumns = (more) => [
  countColumn("Cost", "cost_usd", { cell: (sum) => costFigure(sum), ...more }),
  countColumn("Unpriced requests", "unpriced_events", { cell: null }),
];
