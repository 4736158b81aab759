// Elements are built from nodes and text, never from markup, so a name from a log stays text.

import { cost, count, exactDollars, nameOf } from "./format.js";

export const byId = (id) => document.getElementById(id);
export const partsOf = (id) => [".body", ".aside"].map((part) => byId(id).querySelector(part));

/** `h("td.number", {title, onclick, style: {...}}, ...children)`. The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  element.append(...rest.flat(2).filter(Boolean));
  return element;
}

export const redraw = () => dispatchEvent(new Event("redraw"));

export const focusKey = (parent, key) =>
  [...parent.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key && one.checkVisibility())?.focus({ preventScroll: true });

const isLike = (a, b) =>
  a.nodeName === b.nodeName &&
  a.nodeValue === b.nodeValue &&
  a.attributes?.length === b.attributes?.length &&
  [...(a.attributes ?? [])].every(({ name, value }) => b.getAttribute(name) === value);

/** A node that stays takes the new one's `onclick`, which holds the new data. */
function update(parent, model) {
  const [shown, wanted] = [[...parent.childNodes], [...model.childNodes]];
  wanted.forEach((node, at) => {
    if (!shown[at]) parent.append(node);
    else if (!isLike(shown[at], node)) shown[at].replaceWith(node);
    else update(Object.assign(shown[at], { onclick: node.onclick }), node);
  });
  shown.slice(wanted.length).forEach((node) => node.remove());
}

/**
 * Replaces only the nodes that differ, so the reader's selection, tooltip or open list outlasts a redraw.
 * If the focused one is among them, the keyboard's focus goes to the new element with the same `data-key`.
 */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  update(parent, h("div", {}, ...children));
  if (key) focusKey(parent, key);
}

export const button = (look, key, onclick, ...children) =>
  h(`button.${look}`, { type: "button", "data-key": key, onclick }, ...children);

export function offer(select, labels, chosen) {
  fill(select, labels.map(([value, label]) => h("option", { value }, label)));
  select.value = chosen;
}

export function segments(parent, choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([value, label]) => {
    const made = button("", value, () => choose(value), label);
    made.setAttribute("aria-pressed", value === chosen);
    return made;
  });
  fill(parent, buttons);
}

/** A rounded figure that carries its exact value, also as its tooltip. */
export const costFigure = (sum, text = cost(sum)) =>
  h("data", { value: exactDollars(sum.cost_usd), title: text === "-" ? "No price" : `$${exactDollars(sum.cost_usd)}` }, text);

export const dollarFigure = (amount) => costFigure({ cost_usd: amount });

export const countFigure = (number, format = count) => h("data", { value: number, title: count(number) }, format(number));

export const named = (field, name) => h("bdi", nameOf(field, name));

/** A sentence whose commands stand in backquotes. */
export const withCommands = (text) => text.split(/`(tokenbook [^`]+)`/).map((piece, at) => (at % 2 ? h("code", piece) : piece));

export const fact = (title, figure, note) =>
  h("div", h("dt", title), h("dd.figure", figure), note && h("dd.note", note));

export const swatch = (color) => h("span.swatch", { style: { "--color": `var(${color})` } });

export const meter = (share, look = "") => h(`div.meter.${look}`, h("div", { style: { "--share": Math.min(share || 0, 1) } }));

/** One bar of several parts, each `[share, color]`. */
export const partsBar = (parts) =>
  h("div.parts", parts.map(([share, color]) => h("div", { style: { "--share": share || 0, "--color": `var(${color})` } })));

export const nothing = (...children) => h("p.nothing", ...children);
export const waiting = (text) => h("p.nothing.waiting", text);
