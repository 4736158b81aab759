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
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...present(rest));
  return element;
}

const present = (children) => children.flat(2).filter(Boolean);

export const redraw = () => dispatchEvent(new Event("redraw"));

export const focusKey = (parent, key) =>
  [...parent.querySelectorAll("[data-key]")].find((one) => one.dataset.key === key && one.checkVisibility())?.focus({ preventScroll: true });

/** Keyboard focus goes to the new element with the same `data-key`, so a redraw does not lose it. */
export function fill(parent, ...children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...present(children));
  if (key) focusKey(parent, key);
}

export const button = (look, key, onclick, ...children) =>
  h(`button.${look}`, { type: "button", "data-key": key, onclick }, ...children);

/** Replacing the options would close a list that the reader has open, so they stay if they can. */
export function offer(select, labels, chosen) {
  const options = [...labels].map(([value, label]) => h("option", { value }, label));
  if (select.length !== options.length || options.some((option, at) => !option.isEqualNode(select[at]))) fill(select, options);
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

export const countFigure = (number, format = count) => h("data", { value: number, title: count(number) }, format(number));

export const named = (field, name) => h("bdi", nameOf(field, name));

export const fact = (title, figure, note) =>
  h("div", h("dt", title), h("dd.figure", figure), note && h("dd.note", note));

export const swatch = (color) => h("span.swatch", { style: { "--color": `var(${color})` } });

export const meter = (share, look = "") => h(`div.meter.${look}`, h("div", { style: { "--share": Math.min(share || 0, 1) } }));

/** One bar of several parts, each `[share, color]`. */
export const partsBar = (parts) =>
  h("div.parts", parts.map(([share, color]) => h("div", { style: { "--share": share || 0, "--color": `var(${color})` } })));

export const nothing = (...children) => h("p.nothing", ...children);
export const waiting = (text) => h("p.nothing.waiting", text);
