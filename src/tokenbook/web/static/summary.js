// The totals.

import { cost, count, dollars, percent, plain, plural, shortCount } from "./format.js";
import { button, byId, costFigure, countFigure, dollarFigure, fact, fill, h } from "./dom.js";
import { addDays, daysBetween } from "./days.js";
import { about } from "./data.js";
import { addUp, groupsOf, sumOf } from "./sums.js";
import { choose } from "./state.js";
import { adviceFor } from "./advice.js";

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
  const sources = groupsOf(rows.filter((row) => row.session), (row) => row.source);
  const known = sources.reduce((sum, own) => sum + new Set(own.map((row) => row.session)).size, 0);
  return [countFigure(known), rows.some((row) => row.session === null) && "+"];
}

/** Where there can be no advice, the cache's hit rate takes its place. */
function savingFact(view) {
  const advice = adviceFor(view);
  if (!advice || advice.error) {
    const prompts = view.sum.total - addUp(view.rows, "output");
    return fact("Cache hit rate", percent(addUp(view.rows, "cache_read"), prompts), "of prompt tokens");
  }
  if (!advice.rows) return fact("Top saving", h("span.muted.waiting", "…"), "Reading the requests");
  const [top] = advice.rows;
  if (!top) return fact("Top saving", "None", "No saving was found");
  return fact("Top saving", dollarFigure(top.saving_usd), button("link", "advice", () => choose({ tab: "advice" }), top.finding));
}

export function showSummary(view) {
  const { rows, sum } = view;
  const reported = addUp(rows, "reported_usd", 0n);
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
    savingFact(view),
  );
  const estimated = sum.cost_usd - reported;
  const basis = reported
    ? `${dollars(reported)} was reported by providers; ${dollars(estimated)} is estimated at API prices.`
    : "Costs are estimates at API prices, not a bill.";
  fill(byId("footnote"), `${basis} Days are in ${plain(about().timezone)}.`);
}
