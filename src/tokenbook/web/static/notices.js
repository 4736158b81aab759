// What the figures lack, and what to do about it.

import { nameOf, plain, plural, someNames } from "./format.js";
import { button, byId, fill, h, withCommands } from "./dom.js";
import { about, part } from "./data.js";
import { choose } from "./state.js";
import { budgetsOver } from "./budgets.js";

const notice = (title, ...body) => h("div.notice", h("strong", title), ...body);

export const failureNotice = () =>
  part("failure") && notice("Not up to date.", withCommands(plain(part("failure"))), h("p", "The page tries again by itself, and goes on once that is put right."));

function lackNotice() {
  const { incomplete, flawed = [], local } = about();
  const lacks = incomplete.map((lack) => withCommands(plain(lack)));
  const where = flawed.length && `The first ${flawed.length > 1 ? "are" : "is"} in ${flawed.map((place) => plain(place)).join("; ")}. `;
  const step = ["Run ", h("code", "tokenbook doctor"), `${local ? "" : " on that machine"} for each file and what to do.`];
  const hasStep = incomplete.every((lack) => lack.includes("tokenbook "));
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
