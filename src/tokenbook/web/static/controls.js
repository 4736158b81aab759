// The range and the filters.

import { capital, inOrder, nameOf, plurals } from "./format.js";
import { button, byId, fill, h, offer, redraw, segments } from "./dom.js";
import { datedDay, monthAndYear } from "./days.js";
import { about, rowsOf } from "./data.js";
import { FILTERS, choose, choosePreset, clearFilters } from "./state.js";
import { dropDraft, showDates } from "./dates.js";

const STALE_MS = 86_400_000;
const WITHIN = { person: ["team"], project: ["client"], branch: ["client", "project"], machine: ["team", "person"] };

const selects = new Map(FILTERS.map((field) => [field, makeSelect(field)]));
const clear = button("link", "clear", clearAndKeepFocus, "Clear");
const opener = byId("filter");
byId("filters").append(...selects.values(), clear);

opener.addEventListener("click", () => {
  opener.setAttribute("aria-expanded", opener.ariaExpanded !== "true");
  redraw();
});

function makeSelect(field) {
  const select = h("select", { "aria-label": capital(field) });
  select.addEventListener("change", () => choose({ [field]: JSON.parse(select.value) }));
  return select;
}

function clearAndKeepFocus() {
  opener.focus();
  clearFilters();
}

/** A branch, for one, is offered only if the chosen project has it. */
function namesOnOffer(view, field) {
  const wider = [...view.filters].filter(([other]) => WITHIN[field]?.includes(other));
  if (!wider.length) return view.extent.names[field];
  return rowsOf("usage").filter((row) => wider.every(([other, name]) => row[other] === name)).map((row) => row[field] ?? "");
}

/** In a file from some time ago, "Today" and "This month" would be taken for the reader's. */
function presetLabels({ presets }) {
  const isOld = Date.now() - Date.parse(about().saved) > STALE_MS;
  const dated = { "1d": datedDay, month: monthAndYear, "last-month": monthAndYear };
  return Object.fromEntries(Object.entries(presets).map(([key, { label, since }]) => [key, isOld && dated[key] ? dated[key](since) : label]));
}

/** The filters in use always show, and the others on request. */
function showFilters(view) {
  const isOpen = opener.ariaExpanded === "true";
  for (const [field, select] of selects) {
    const name = view.filters.get(field) ?? null;
    select.hidden = name === null && (!isOpen || view.extent.names[field].length < 2);
    if (select.hidden) continue;
    const names = [...new Set([...namesOnOffer(view, field), ...(name === null ? [] : [name])])].sort(inOrder);
    const labels = names.map((one) => [JSON.stringify(one), nameOf(field, one, 80)]);
    offer(select, [["null", `All ${plurals(field)}`], ...labels], JSON.stringify(name));
    select.classList.toggle("chosen", name !== null);
  }
  clear.hidden = !view.filters.size;
  opener.hidden = !view.filters.size && FILTERS.every((field) => view.extent.names[field].length < 2);
  byId("filters").hidden = !isOpen && !view.filters.size;
  fill(opener.querySelector("span"), view.filters.size && `${view.filters.size}`);
}

export function showControls(view) {
  segments(byId("presets"), presetLabels(view), view.preset, (preset) => {
    choosePreset(preset);
    dropDraft();
  });
  showDates(view);
  showFilters(view);
}
