// What the charts share: Chart.js in the page's colours.

import { shortCount } from "./format.js";
import { h } from "./dom.js";

export const SERIES = 7;
export const OTHER_COLOR = "--series-other";

const probe = document.body.appendChild(h("span", { hidden: "" }));

/** A canvas understands neither variables nor light-dark(). */
export function resolved(variable) {
  probe.style.color = `var(${variable})`;
  return getComputedStyle(probe).color;
}

/** For up to SERIES names. One that is high in `overall` keeps its colour whatever the range and filters. */
export function colorsFor(names, overall) {
  const own = names.map((name) => overall.indexOf(name));
  const free = [...Array(SERIES).keys()].filter((place) => !own.includes(place));
  return own.map((place) => `--series-${place >= 0 && place < SERIES ? place : free.pop()}`);
}

export const dollarTick = (value) => `$${value >= 1 ? shortCount(value) : value ? value.toFixed(value < 0.1 ? 3 : 2) : 0}`;

export const valueAxis = (label, more = {}) => ({
  beginAtZero: true,
  border: { display: false },
  grid: { color: resolved("--line"), drawTicks: false },
  ticks: { color: resolved("--muted"), maxTicksLimit: 8, padding: 8, callback: label },
  ...more,
});

export const labelAxis = (more = {}) => ({
  border: { color: resolved("--line") },
  grid: { display: false },
  ticks: { color: resolved("--muted"), maxRotation: 0, autoSkipPadding: 28 },
  ...more,
});

/** Makes the canvas's chart, or changes it. */
export function draw(canvas, type, data, { tooltip, legend = { display: false }, ...more }) {
  const look = {
    backgroundColor: resolved("--card"),
    borderColor: resolved("--series-other"),
    borderWidth: 1,
    titleColor: resolved("--text"),
    bodyColor: resolved("--text"),
    footerColor: resolved("--text"),
    multiKeyBackground: "transparent",
    padding: 10,
    boxPadding: 5,
    boxWidth: 10,
    boxHeight: 10,
    bodySpacing: 4,
  };
  const options = {
    animation: false,
    maintainAspectRatio: false,
    interaction: { mode: "index", intersect: false },
    plugins: { legend, tooltip: { ...look, ...tooltip } },
    ...more,
  };
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  const chart = Chart.getChart(canvas);
  if (!chart) return new Chart(canvas, { type, data, options });
  // A tooltip, and the keyboard's place, outlast an update of the same bars.
  const outline = ({ labels, datasets }) => JSON.stringify([labels, datasets.map(({ label }) => label)]);
  if (outline(chart.data) === outline(data)) {
    data.datasets = data.datasets.map((dataset, at) => Object.assign(chart.data.datasets[at], dataset));
  } else {
    chart.tooltip.setActiveElements([], {});
    chart.setActiveElements([]);
  }
  Object.assign(chart, { data, options }).update();
  return chart;
}
