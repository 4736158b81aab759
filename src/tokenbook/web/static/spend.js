// Spend over time, stacked by one dimension.

import { capital, nameOf } from "./format.js";
import { button, byId, fill, h, redraw, segments, swatch, waiting } from "./dom.js";
import { groupBy, ranked, sumOf } from "./sums.js";
import { choice, choose, chooseDays, toggleFilter } from "./state.js";
import { OTHER_COLOR, SERIES, colorsFor, draw, labelAxis, resolved, valueAxis } from "./charts.js";
import { table } from "./tables.js";
import { METRICS, measureOf, metricOf } from "./measures.js";
import { periodsOf } from "./periods.js";

const STACKS = { model: "Model", source: "Source", project: "Project" };
const RARER_STACKS = ["client", "person"];

const spendCanvas = byId("spend-chart");
const spendDetails = byId("spend-details");
let isFinger = false;
let tapped = null;

spendCanvas.addEventListener("pointerdown", ({ pointerType }) => (isFinger = pointerType === "touch"));
spendDetails.addEventListener("toggle", redraw);

function seriesOf(view, rows, field, measure) {
  const sums = ranked(rows, field).sort(measure.order);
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

function plotSpend(periods, series, totals, measure) {
  const choosePeriod = (at) => periods[at].since && chooseDays(periods[at].since, periods[at].until);
  // A finger has no other way to see the tooltip than a tap, so it takes a second one to zoom in.
  const onClick = (_, [bar]) => {
    const title = bar && periods[bar.index].title;
    if (bar && (!isFinger || tapped === title)) choosePeriod(bar.index);
    tapped = tapped === title ? null : title;
  };
  const datasets = series.map(({ label, color, sums }) => ({
    label,
    data: sums.map(measure.size),
    backgroundColor: resolved(color),
    hoverBackgroundColor: resolved(color),
    borderRadius: 3,
    maxBarThickness: 72,
    categoryPercentage: 0.84,
  }));
  const chart = draw(spendCanvas, "bar", { labels: periods.map(({ label }) => label), datasets }, {
    scales: { x: labelAxis({ stacked: true }), y: valueAxis(measure.tick, { stacked: true }) },
    onClick,
    tooltip: {
      yAlign: "center",
      caretPadding: 14,
      filter: ({ datasetIndex, dataIndex }) => series[datasetIndex].sums[dataIndex].events > 0,
      itemSort: (a, b) => b.datasetIndex - a.datasetIndex,
      callbacks: {
        title: ([bar]) => bar && periods[bar.dataIndex].title,
        label: ({ datasetIndex: at, dataIndex }) => `${series[at].label}: ${measure.text(series[at].sums[dataIndex])}`,
        footer: ([bar]) => bar && `Total: ${measure.text(totals[bar.dataIndex])}`,
        afterFooter: ([bar]) => (isFinger && bar && periods[bar.dataIndex].since ? "Tap again to zoom in" : []),
      },
    },
  });
  spendCanvas.onkeydown = onChartKey(chart, choosePeriod);
}

export function showSpend(view) {
  const rarer = RARER_STACKS.filter((field) => view.extent.names[field].length > 1).map((field) => [field, capital(field)]);
  const stacks = { ...STACKS, ...Object.fromEntries(rarer) };
  const [field, measure] = [choice("by", stacks), measureOf(view)];
  const { unit, periods, rows, startOf, isWaiting } = periodsOf(view);
  const split = (own) => {
    const groups = groupBy(own, startOf);
    return periods.map(({ start }) => sumOf(groups.get(start) ?? []));
  };
  const series = seriesOf(view, rows, field, measure).map((one) => ({ ...one, sums: split(one.sum.rows) }));
  const totals = split(rows);

  fill(byId("spend-title"), `${measure.name} by ${unit}`);
  segments(byId("stack"), stacks, field, (by) => choose({ by }));
  segments(byId("metric"), METRICS, metricOf(view), (metric) => choose({ metric }));
  const entries = series.map(({ name, label, color, sum }) => {
    const content = [swatch(color), h("bdi", label), h("span.muted", measure.figure(sum))];
    return name === undefined ? h("span", content) : button("", name, () => toggleFilter({ [field]: name }), content);
  });
  fill(byId("legend"), isWaiting ? waiting("Reading the hours…") : entries);
  plotSpend(periods, series, totals, measure);

  const column = (title, sums) => ({ title, number: true, value: (at) => measure.value(sums[at]), cell: (at) => sums[at].events && measure.figure(sums[at]) });
  const columns = [
    { title: capital(unit), value: (at) => periods[at].name, cell: (at) => periods[at].name, narrow: true },
    series.map(({ label, sums }) => column(label, sums)),
    column("Total", totals),
  ];
  fill(byId("spend-table"), spendDetails.open && table(`by-${unit}`, columns, [...periods.keys()].filter((at) => totals[at].events)));
}
