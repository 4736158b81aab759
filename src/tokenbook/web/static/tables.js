// Tables that show their first rows, and more on request.

import { count, shortCount } from "./format.js";
import { button, costFigure, countFigure, fill, h } from "./dom.js";

const lengths = new WeakMap();

/**
 * A column is `{title, cell(row), width, number, optional}`; an optional one is left out on a phone.
 * A click anywhere in a row goes to its button, if it has one.
 */
export function table(columns, rows, lookOf = () => "") {
  const looks = columns.map(({ number, optional }) => `${number ? ".number" : ""}${optional ? ".optional" : ""}`);
  const heads = columns.map(({ title, width }, at) =>
    h(`th${looks[at]}`, { scope: "col", style: width && { width: `${width}px` } }, title),
  );
  const lines = rows.map((row) => {
    const line = h(`tr.${lookOf(row)}`, columns.map(({ cell }, at) => h(`td${looks[at]}`, cell(row))));
    const action = line.querySelector("button");
    if (action) {
      line.classList.add("clickable");
      line.addEventListener("click", ({ target }) => action.contains(target) || action.click());
    }
    return line;
  });
  return h("table", h("thead", h("tr", heads)), h("tbody", lines));
}

/** Fills `parent` with `show(the first items)`. How many were asked for outlasts a redraw. */
export function firstOf(parent, items, usual, show) {
  const length = lengths.get(parent) ?? usual;
  const left = items.length - length;
  const resize = (to) => () => {
    lengths.set(parent, to);
    firstOf(parent, items, usual, show);
  };
  const more = button("link.more", "more", resize(length + 3 * usual), `Show more (${count(left)})`);
  const fewer = button("link.more", "more", resize(usual), "Show fewer");
  fill(parent, show(items.slice(0, length)), left > 0 ? more : items.length > usual && fewer);
}

export const startOver = (parent) => lengths.delete(parent);

export const costColumn = { title: "Cost", cell: (sum) => costFigure(sum), width: 100, number: true };
export const tokensColumn = { title: "Tokens", cell: (sum) => countFigure(sum.total, shortCount), width: 68, number: true };
export const countColumn = (title, field, more) => ({
  title,
  cell: (row) => countFigure(row[field]),
  width: 84,
  number: true,
  ...more,
});
