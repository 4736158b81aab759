// The range and the filters.

import { capital, nameOf } from "./format.js";
import { button, byId, fill, h, segments } from "./dom.js";
import { isDay } from "./days.js";
import { FILTERS, PRESETS, choose, chooseDays, choosePreset, clearFilters } from "./state.js";

const selects = new Map(FILTERS.map((field) => [field, makeSelect(field)]));
const clear = button("link", "clear", clearAndKeepFocus, "Clear");
const dateInputs = [byId("since"), byId("until")];
byId("filters").append(...selects.values(), clear);

for (const input of dateInputs) {
  input.addEventListener("change", () => {
    const [since, until] = dateInputs.map(({ value }) => value);
    if (!isDay(since) || !isDay(until)) return;
    // A date that passes the other one takes it along.
    if (since <= until) chooseDays(since, until);
    else chooseDays(input.value, input.value);
  });
}

function makeSelect(field) {
  const onchange = ({ target }) => choose({ [field]: JSON.parse(target.value) });
  return h("select", { "aria-label": capital(field), onchange });
}

function clearAndKeepFocus() {
  byId("filters").querySelector("select:not([hidden])").focus();
  clearFilters();
}

function offer(select, field, names) {
  // Replacing the options would close a list that the reader has open.
  const values = [null, ...names].map((name) => JSON.stringify(name));
  if (select.length === values.length && values.every((value, at) => select[at].value === value)) return;
  const labels = [`All ${field}${field === "branch" ? "es" : "s"}`, ...names.map((name) => nameOf(field, name, 80))];
  fill(select, values.map((value, at) => h("option", { value }, labels[at])));
}

export function showControls(view) {
  segments(byId("presets"), PRESETS, view.preset, choosePreset);
  for (const input of dateInputs) if (input.value !== view[input.id]) input.value = view[input.id];
  const order = new Intl.Collator("en", { numeric: true }).compare;
  for (const [field, select] of selects) {
    const name = view.filters.get(field) ?? null;
    const names = new Set([...view.extent.names[field], ...(name === null ? [] : [name])]);
    offer(select, field, [...names].sort(order));
    select.value = JSON.stringify(name);
    select.hidden = names.size < 2 && name === null;
    select.classList.toggle("chosen", name !== null);
  }
  clear.hidden = !view.filters.size;
}
