// What the figures lack and what to do about it, and what is shown when there are none.

import { nameOf, plain, plural, someNames } from "./format.js";
import { button, byId, fill, h } from "./dom.js";
import { datedDay, earlier, later } from "./days.js";
import { about, isServed, part } from "./data.js";
import { choose, choosePreset, clearFilters } from "./state.js";
import { dateProblem, dropDraft } from "./dates.js";
import { budgetsOver } from "./budgets.js";

const notice = (title, ...body) => h("div.notice", h("strong", title), ...body);

export const failureNotice = () =>
  part("failure") && notice("Not up to date.", plain(part("failure")), h("p", "The page tries again by itself, and goes on once that is put right."));

function lackNotice() {
  const { incomplete, flawed = [], local } = about();
  const lacks = incomplete.map((lack) => plain(lack));
  const where = flawed.length && `The first ${flawed.length > 1 ? "are" : "is"} in ${flawed.map((place) => plain(place)).join("; ")}. `;
  const step = ["Run ", h("code", "tokenbook doctor"), `${local ? "" : " on that machine"} for each file and what to do.`];
  const hasStep = lacks.every((lack) => lack.includes("tokenbook "));
  return lacks.length && notice("The totals are incomplete.", lacks.length > 1 ? h("ul", lacks.map((lack) => h("li", lack))) : lacks, !hasStep && h("p", where, step));
}

function priceNotice(view) {
  const models = [...new Set(view.rows.filter((row) => row.unpriced_events).map((row) => row.model))].sort();
  if (!models.length) return null;
  const [heading, file] = [`[prices.${JSON.stringify(nameOf("model", models[0]))}]`, plain(about().config_file ?? "config.toml")];
  return notice(
    `No price for ${plural(view.sum.unpriced_events, "request")}.`,
    `Costs leave out ${someNames("model", models)}: ~ marks a partial cost, - a missing one.`,
    h("p", "Run ", h("code", "tokenbook prices update"), ", or add ", h("code", heading), ` to ${file}, with input and output in dollars per million tokens.`),
  );
}

function budgetNotice() {
  const over = budgetsOver();
  return over.length && notice("Over budget:", `${someNames("budget", over)}. `, button("link", "budgets", () => choose({ tab: "budgets" }), "See the budgets"));
}

export const showNotices = (view) => fill(byId("notices"), failureNotice(), lackNotice(), priceNotice(view), budgetNotice());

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
