// Spend over time, stacked by one dimension.

import { capital, cost, nameOf, roughDollars, shortCount } from "./format.js";
import { button, byId, costFigure, countFigure, fill, h, segments, swatch } from "./dom.js";
import { addDays, datedDay, daysBetween, earlier, fullDay, later, monthAndYear, nextPeriod, periodStart, shortDay } from "./days.js";
import { about } from "./data.js";
import { byCost, byTokens, groupBy, ranked, sumOf } from "./sums.js";
import { choice, choose, chooseDays, toggleFilter } from "./state.js";
import { OTHER_COLOR, SERIES, colorsFor, dollarTick, draw, labelAxis, resolved, valueAxis } from "./charts.js";
import { table } from "./tables.js";

const STACKS = { model: "Model", source: "Source", project: "Project" };
const METRICS = { cost: "Cost", tokens: "Tokens" };
const MEASURES = {
  cost: { name: "Cost", order: byCost, size: (sum) => roughDollars(sum.cost_usd), text: cost, tick: dollarTick, figure: (sum) => costFigure(sum) },
  tokens: {
    name: "Tokens",
    order: byTokens,
    size: (sum) => sum.total,
    text: (sum) => shortCount(sum.total),
    tick: shortCount,
    figure: (sum) => countFigure(sum.total, shortCount),
  },
};
const UNITS = {
  day: { label: shortDay, title: fullDay },
  week: { label: shortDay, title: (start) => `Week of ${datedDay(start)}` },
  month: { label: monthAndYear, title: monthAndYear },
};
const LONGEST_EMPTY_RANGE = 730;

/** Tokens, if the reader has not chosen and nothing has a price. */
const metricOf = (view) => choice("metric", view.sum.cost_usd ? METRICS : { tokens: "", ...METRICS });
export const measureOf = (view) => MEASURES[metricOf(view)];

function periodsOf(view) {
  let { since, until } = view;
  if (daysBetween(since, until) > LONGEST_EMPTY_RANGE) {
    [since, until] = [later(since, view.extent.first), earlier(until, view.extent.last)];
  }
  const days = daysBetween(since, until);
  const unit = days < 120 ? "day" : days < 730 ? "week" : "month";
  const periods = [];
  for (let start = periodStart(since, unit, about().week_start); start <= until; start = nextPeriod(start, unit)) {
    periods.push({ start, since: later(start, since), until: earlier(addDays(nextPeriod(start, unit), -1), until) });
  }
  const starts = new Map([...new Set(view.rows.map((row) => row.day))].map((day) => [day, periodStart(day, unit, about().week_start)]));
  const split = (rows) => {
    const groups = groupBy(rows, (row) => starts.get(row.day));
    return periods.map(({ start }) => sumOf(groups.get(start) ?? []));
  };
  return { unit, periods, split };
}

function seriesOf(view, field, measure) {
  const sums = ranked(view.rows, field).sort(measure.order);
  const [named, rest] = [sums.slice(0, SERIES), sums.slice(SERIES)];
  const colors = colorsFor(named.map((sum) => sum[field]), view.extent.names[field]);
  const series = named.map((sum, at) => ({ sum, name: sum[field], label: nameOf(field, sum[field], 60), color: colors[at] }));
  const other = { sum: sumOf(rest.flatMap((sum) => sum.rows)), label: `${rest.length} more`, color: OTHER_COLOR };
  return rest.length ? [...series, other] : series;
}

/** Arrow keys show a period's tooltip, and Enter chooses that period. */
function onChartKey(chart, choosePeriod) {
  return (event) => {
    const last = chart.data.labels.length - 1;
    const at = chart.getActiveElements()[0]?.index;
    if (event.key === "Enter" && at !== undefined) return choosePeriod(at);
    const index = { ArrowLeft: Math.max((at ?? last + 1) - 1, 0), ArrowRight: Math.min((at ?? -1) + 1, last), Home: 0, End: last }[event.key];
    if (index === undefined) return;
    event.preventDefault();
    const bars = chart.data.datasets.map((_, datasetIndex) => ({ datasetIndex, index }));
    chart.setActiveElements(bars);
    chart.tooltip.setActiveElements(bars, {});
    chart.update();
  };
}

export function showSpend(view) {
  const [field, measure] = [choice("by", STACKS), measureOf(view)];
  const { unit, periods, split } = periodsOf(view);
  const series = seriesOf(view, field, measure).map((one) => ({ ...one, sums: split(one.sum.rows) }));
  const totals = split(view.rows);
  const titleAt = (at) => UNITS[unit].title(periods[at].start);
  const choosePeriod = (at) => chooseDays(periods[at].since, periods[at].until);

  fill(byId("spend-title"), `${measure.name} by ${unit}`);
  segments(byId("stack"), STACKS, field, (by) => choose({ by }));
  segments(byId("metric"), METRICS, metricOf(view), (metric) => choose({ metric }));
  const entries = series.map(({ name, label, color, sum }) => {
    const content = [swatch(color), h("bdi", label), h("span.muted", measure.figure(sum))];
    return name === undefined ? h("span", content) : button("", name, () => toggleFilter({ [field]: name }), content);
  });
  fill(byId("legend"), entries);

  const datasets = series.map(({ label, color, sums }) => ({
    label,
    data: sums.map(measure.size),
    backgroundColor: resolved(color),
    hoverBackgroundColor: resolved(color),
    borderRadius: 3,
    maxBarThickness: 72,
    categoryPercentage: 0.84,
  }));
  const canvas = byId("spend-chart");
  const chart = draw(canvas, "bar", { labels: periods.map(({ start }) => UNITS[unit].label(start)), datasets }, {
    scales: { x: labelAxis({ stacked: true }), y: valueAxis(measure.tick, { stacked: true }) },
    // A finger has no other way to see the tooltip than a tap.
    onClick: ({ native }, [bar]) => bar && native.pointerType !== "touch" && choosePeriod(bar.index),
    tooltip: {
      yAlign: "center",
      caretPadding: 14,
      filter: ({ datasetIndex, dataIndex }) => series[datasetIndex].sums[dataIndex].events > 0,
      itemSort: (a, b) => b.datasetIndex - a.datasetIndex,
      callbacks: {
        title: ([bar]) => bar && titleAt(bar.dataIndex),
        label: ({ datasetIndex: at, dataIndex }) => `${series[at].label}: ${measure.text(series[at].sums[dataIndex])}`,
        footer: ([bar]) => bar && `Total: ${measure.text(totals[bar.dataIndex])}`,
      },
    },
  });
  canvas.onkeydown = onChartKey(chart, choosePeriod);

  const details = byId("spend-details");
  details.ontoggle = () => {
    const column = (title, sums) => ({ title, number: true, cell: (at) => sums[at].events && measure.figure(sums[at]) });
    const columns = [
      { title: capital(unit), cell: (at) => periods[at].start.slice(0, unit === "month" ? 7 : 10) },
      ...series.map(({ label, sums }) => column(label, sums)),
      column("Total", totals),
    ];
    fill(byId("spend-table"), details.open && table(columns, [...periods.keys()].filter((at) => totals[at].events)));
  };
  details.ontoggle();
}
