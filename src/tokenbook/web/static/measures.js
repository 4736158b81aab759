// Cost or tokens: what charts are drawn by, and lists are ranked by.

import { cost, roughDollars, shortCount } from "./format.js";
import { costFigure, countFigure } from "./dom.js";
import { byCost, byTokens } from "./sums.js";
import { choice } from "./state.js";
import { dollarTick } from "./charts.js";

export const METRICS = { cost: "Cost", tokens: "Tokens" };
const MEASURES = {
  cost: {
    name: "Cost",
    order: byCost,
    value: (sum) => sum.cost_usd,
    size: (sum) => roughDollars(sum.cost_usd),
    text: cost,
    tick: dollarTick,
    figure: (sum) => costFigure(sum),
  },
  tokens: {
    name: "Tokens",
    order: byTokens,
    value: (sum) => sum.total,
    size: (sum) => sum.total,
    text: (sum) => shortCount(sum.total),
    tick: shortCount,
    figure: (sum) => countFigure(sum.total, shortCount),
  },
};

/** Tokens, if the reader has not chosen and nothing has a price. */
export const metricOf = (view) => choice("metric", view.sum.cost_usd ? METRICS : { tokens: "", ...METRICS });
export const measureOf = (view) => MEASURES[metricOf(view)];
