// What is shown in place of a tab that has no figures.

import { plain } from "./format.js";
import { button, byId, fill, h } from "./dom.js";
import { datedDay, earlier, later } from "./days.js";
import { about, isServed } from "./data.js";
import { choosePreset, clearFilters } from "./state.js";
import { dateProblem, dropDraft } from "./dates.js";

export function showEmpty(view) {
  const show = (title, ...body) => fill(byId("empty"), h("h2", title), ...body);
  if (dateProblem()) {
    show("These dates are no range", h("p", dateProblem()), button("button", "out", dropDraft, "Undo"));
  } else if (!view.isWhole) {
    show("Reading older usage…");
  } else if (!view.extent.first) {
    const lines = (about().why_empty ?? []).map((line) => plain(line)).join("\n").replaceAll(": tokenbook --", ": tokenbook dashboard --");
    show("No usage yet", isServed && h("p", "Use a coding agent, and its usage will appear here within seconds."), lines && h("pre", lines));
  } else if (!view.anyDay.length && view.filters.size) {
    show("Nothing matches these filters", h("p", "No request has all of them."), button("button", "out", clearFilters, "Clear the filters"));
  } else {
    const days = view.anyDay.map((row) => row.day);
    const [first, last] = days.length ? [days.reduce(earlier), days.reduce(later)].map(datedDay) : [];
    show(
      "No usage in this range",
      first && h("p", `There is some ${first === last ? `on ${first}` : `from ${first} to ${last}`}.`),
      view.preset !== "all" && button("button", "out", () => choosePreset("all"), "Show all time"),
    );
  }
}
