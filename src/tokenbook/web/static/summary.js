// The totals, what they lack, and what to do when there are none.

import { cost, count, dollars, nameOf, percent, plain, plural, shortCount } from "./format.js";
import { button, byId, costFigure, countFigure, fact, fill, h } from "./dom.js";
import { addDays, datedDay, daysBetween, earlier, later } from "./days.js";
import { about, failure, isServed } from "./data.js";
import { addUp, groupBy, sumOf } from "./sums.js";
import { choosePreset, clearFilters } from "./state.js";

const MOST_NAMED = 5;

export function some(field, names) {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).map((name) => nameOf(field, name)).join(", ") + (more > 0 ? ` and ${more} more` : "");
}

/** Against as many days just before, if the page holds all of them. */
function change(view) {
  const days = daysBetween(view.since, view.until) + 1;
  const start = addDays(view.since, -days);
  if (start < (about().since ?? view.extent.first) || view.until > (about().until ?? about().today)) return null;
  const before = sumOf(view.anyDay.filter((row) => row.day >= start && row.day < view.since));
  if (!before.cost_usd || !view.sum.cost_usd) return null;
  const rise = Math.round((Number(view.sum.cost_usd) / Number(before.cost_usd) - 1) * 100);
  const text = `${rise < 0 ? "−" : "+"}${count(Math.abs(rise))}% vs. prior ${days > 1 ? `${days} days` : "day"}`;
  return h("span", { title: `Then: ${cost(before)}` }, text);
}

function sessionCount(rows) {
  const sources = [...groupBy(rows.filter((row) => row.session), (row) => row.source).values()];
  const known = sources.reduce((sum, own) => sum + new Set(own.map((row) => row.session)).size, 0);
  return [countFigure(known), rows.some((row) => row.session === null) && "+"];
}

export function showSummary(view) {
  const { rows, sum } = view;
  const reported = addUp(rows, "reported_usd", 0n);
  const savings = addUp(rows, "cache_savings_usd", 0n);
  const read = addUp(rows, "cache_read");
  const output = addUp(rows, "output");
  const days = new Set(rows.map((row) => row.day)).size;
  const projects = new Set(rows.map((row) => row.project)).size;
  const daily = sum.cost_usd ? `${dollars(sum.cost_usd / BigInt(days))} per active day` : null;
  fill(
    byId("summary"),
    fact(reported ? "Cost" : "Estimated cost", costFigure(sum), change(view) ?? daily),
    fact("Tokens", countFigure(sum.total, shortCount), `${shortCount(output)} of them output`),
    fact("Requests", countFigure(sum.events), `on ${plural(days, "active day")}`),
    fact("Sessions", sessionCount(rows), `in ${plural(projects, "project")}`),
    fact(
      "Cache savings",
      costFigure({ cost_usd: savings }, read && !savings ? "-" : dollars(savings)),
      `${percent(read, sum.total - output)} hit rate`,
    ),
  );
  const estimated = sum.cost_usd - reported;
  const basis = reported
    ? `${dollars(reported)} was reported by providers; ${dollars(estimated)} is estimated at API prices.`
    : "Costs are estimates at API prices, not a bill.";
  fill(byId("footnote"), `${basis} Days are in ${plain(about().timezone)}.`);
}

export function showNotices(view) {
  const notice = (title, ...body) => h("div.notice", h("strong", title), ...body);
  const lacks = about().incomplete.map((lack) => plain(lack));
  const unpriced = [...new Set(view.rows.filter((row) => row.unpriced_events).map((row) => row.model))].sort();
  fill(
    byId("notices"),
    failure() && notice("Not up to date.", plain(failure())),
    lacks.length && notice("The totals are incomplete.", lacks.length > 1 ? h("ul", lacks.map((lack) => h("li", lack))) : lacks),
    unpriced.length &&
      notice(
        `No price for ${plural(view.sum.unpriced_events, "request")}.`,
        `Costs leave out ${some("model", unpriced)}: ~ marks a partial cost, - a missing one. Set a price in config.toml.`,
      ),
  );
}

export function showEmpty(view) {
  const show = (title, ...body) => fill(byId("empty"), h("h2", title), ...body);
  fill(byId("footnote"));
  if (!view.isWhole) {
    show("Reading older usage…");
  } else if (!view.extent.first) {
    const lines = (about().why_empty ?? []).map((line) => plain(line)).join("\n").replaceAll(": tokenbook --", ": tokenbook dashboard --");
    const waiting = "Use a coding agent, and its usage will appear here within seconds.";
    show("No usage yet", isServed && h("p", waiting), lines && h("pre", lines));
  } else if (!view.anyDay.length) {
    show("Nothing matches these filters", h("p", "No request has all of them."), button("button", "out", clearFilters, "Clear the filters"));
  } else {
    const days = view.anyDay.map((row) => row.day);
    const [first, last] = [days.reduce(earlier), days.reduce(later)].map(datedDay);
    show(
      "No usage in this range",
      h("p", `There is some ${first === last ? `on ${first}` : `from ${first} to ${last}`}.`),
      button("button", "out", () => choosePreset("all"), "Show all time"),
    );
  }
}
