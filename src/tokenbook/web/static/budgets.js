// Budgets, and what plans were worth. Each has a period and filters of its own, so the page's do not apply.

import { dollars, nameOf, percent, plain, ratio } from "./format.js";
import { costFigure, dollarFigure, fill, h, meter, named, nothing, partsOf } from "./dom.js";
import { dayRange, moment } from "./days.js";
import { about, isLoaded, isServed } from "./data.js";
import { answerTo, lackOf } from "./answers.js";
import { costColumns, countColumn, nameColumn, table } from "./tables.js";

const NEARLY = 0.8;

const budgetName = ({ budget, value }) => [budget, value].filter(Boolean).join(" · ");

/** A saved page says nothing at its top, since the period may be long over. */
export const budgetsOver = () => ((isServed && isLoaded() && answerTo("budgets").rows) || []).filter((row) => row.over).map(budgetName);

function howToSet(what, heading) {
  const { since, until, filters, config_file: file = "config.toml" } = about();
  if (since || until || Object.keys(filters).length) return nothing(`A page that the command's range or filters bound holds no ${what}s.`);
  return nothing(`No ${what} is set. Add `, h("code", heading), ` to ${plain(file)}.`);
}

function outlookOf({ over, spent_usd, budget_usd, left_usd, held_usd, runs_out_at, refused_at }) {
  const facts = [
    over ? `${dollars(spent_usd - budget_usd)} over` : `${dollars(left_usd)} left`,
    held_usd && `${dollars(held_usd)} held`,
    refused_at && `refusing calls since ${moment(refused_at)}`,
    Date.parse(runs_out_at) > Date.now() && `at this pace it runs out ${moment(runs_out_at)}`,
  ];
  return facts.filter(Boolean).join(" · ");
}

const moneyColumn = (title, field, more) => countColumn(title, field, { cell: (row) => dollarFigure(row[field]), ...more });

export function showBudgets() {
  const [body] = partsOf("budgets");
  const answer = answerTo("budgets");
  if (!answer.rows) return fill(body, lackOf(answer, "budgets"));
  if (!answer.rows.length) return fill(body, howToSet("budget", "[budgets.NAME]"));
  const alarm = (row) => (row.over ? "bad" : row.used >= NEARLY ? "warn" : "");
  const standing = (row) => [
    h("bdi", nameOf("budget", budgetName(row))),
    row.enforce && h("span.tag", "enforced"),
    meter(row.over ? 1 : row.used, alarm(row)),
    h("span.detail", outlookOf(row)),
  ];
  const columns = [
    { title: "Budget", value: budgetName, cell: standing },
    { title: "Period", value: ({ since }) => since, cell: ({ since, until }) => dayRange(since, until), narrow: true, optional: true },
    { title: "Until", value: ({ until }) => until },
    moneyColumn("Spent", "spent_usd", { cell: (row) => costFigure({ ...row, cost_usd: row.spent_usd }) }),
    moneyColumn("Held", "held_usd", { cell: null }),
    moneyColumn("Of", "budget_usd", { optional: true }),
    countColumn("Used", "used", { cell: (row) => h(`span.${alarm(row)}`, row.used === null ? "-" : percent(row.used, 1)) }),
  ];
  fill(body, table("budgets", columns, answer.rows, { usual: 15 }));
}

export function showPlans() {
  const [body] = partsOf("plans");
  const answer = answerTo("plans");
  if (!answer.rows) return fill(body, lackOf(answer, "plans"));
  if (!answer.rows.length) return fill(body, howToSet("plan", "[plans.NAME]"));
  const worth = (cycle) => ratio(cycle.cost_usd, cycle.price_usd);
  const verdict = (cycle) => (worth(cycle) >= 1 ? "good" : cycle.current ? "" : "warn");
  const columns = [
    nameColumn("plan", { cell: ({ plan, current }) => [named("plan", plan), current && h("span.tag.now", "running")] }),
    { title: "Cycle", value: ({ since }) => since, cell: ({ since, until }) => dayRange(since, until) },
    { title: "Until", value: ({ until }) => until },
    countColumn("Limits hit", "limits_hit", { optional: true }),
    moneyColumn("Price", "price_usd", { optional: true }),
    costColumns({ title: "API value" }),
    { title: "Worth", value: worth, cell: (cycle) => h(`span.${verdict(cycle)}`, cycle.price_usd ? `${worth(cycle).toFixed(1)}×` : "-"), number: true },
  ];
  fill(body, table("plans", columns, answer.rows.toReversed(), { usual: 8 }));
}
