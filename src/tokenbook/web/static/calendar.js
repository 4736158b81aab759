// A heat map of days. Those outside the range are faint, and a click makes one day the range.

import { button, fill, h, partsOf } from "./dom.js";
import { addDays, datedDay, daysBetween, earlier, fullDay, later, monthAndYear, monthName, periodStart, weekdayName } from "./days.js";
import { about } from "./data.js";
import { ranked } from "./sums.js";
import { bounds, chooseDays } from "./state.js";
import { measureOf } from "./measures.js";

const FEWEST_WEEKS = 30;
const MOST_WEEKS = 53;
const ARROWS = { ArrowLeft: -7, ArrowRight: 7, ArrowUp: -1, ArrowDown: 1 };

/** Up to a year of whole weeks. They end with the latest day, unless they would then lack the busiest one. */
function shownDays(view, busiest) {
  const latest = later(about().until ?? about().today, view.extent.last);
  const reach = addDays(busiest, 7 * (MOST_WEEKS - 2));
  const last = latest <= reach ? latest : earlier(view.until, reach);
  const weeks = Math.min(Math.max(Math.ceil(daysBetween(view.extent.first, last) / 7) + 1, FEWEST_WEEKS), MOST_WEEKS);
  const first = addDays(periodStart(last, "week", about().week_start), -7 * (weeks - 1));
  return { weeks, days: Array.from({ length: daysBetween(first, last) + 1 }, (_, at) => addDays(first, at)) };
}

/** 1 to 4: the quartile among the active days. */
function heatScale(sizes) {
  const sorted = sizes.toSorted((a, b) => a - b);
  return (size) => Math.ceil((4 * (sorted.lastIndexOf(size) + 1)) / sorted.length);
}

partsOf("calendar")[0].addEventListener("keydown", (event) => {
  const cells = [...event.currentTarget.querySelectorAll("button")];
  const next = cells[cells.indexOf(event.target) + ARROWS[event.key]];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
});

export function showCalendar(view) {
  const measure = measureOf(view);
  const sums = new Map(ranked(view.anyDay, "day").map((sum) => [sum.day, sum]));
  const [peak] = [...sums.values()].filter(view.inRange).sort(measure.order);
  const { weeks, days } = shownDays(view, peak.day);
  const heatOf = heatScale(days.filter((day) => sums.has(day)).map((day) => measure.size(sums.get(day))));
  const tabStop = later(earlier(view.until, days.at(-1)), days[0]);
  const columnOf = (at) => Math.floor(at / 7) + 2;

  const cells = days.map((day, at) => {
    const [sum, style] = [sums.get(day), { "grid-area": `${(at % 7) + 2} / ${columnOf(at)}` }];
    if (day < bounds().since) return h("div.day.absent", { style, title: `${fullDay(day)}: not in this page` });
    const said = `${fullDay(day)}: ${sum ? measure.text(sum) : "no usage"}`;
    return h(`button.day.heat-${sum ? heatOf(measure.size(sum)) : 0}.${view.inRange({ day }) ? "" : "outside"}`, {
      type: "button",
      title: said,
      "aria-label": said,
      "data-key": day,
      tabindex: day === tabStop ? 0 : -1,
      style,
      onclick: () => chooseDays(day, day),
    });
  });
  const months = days.map((day, at) => {
    const style = { "grid-column": `${columnOf(at)} / span ${Math.min(4, weeks + 2 - columnOf(at))}` };
    const isDated = day.endsWith("-01-01") || day === days.find((one) => one.endsWith("-01"));
    return day.endsWith("-01") && h("span.month", { style }, (isDated ? monthAndYear : monthName)(day));
  });
  const weekdays = days.slice(0, 7).map((day, at) =>
    h("span.weekday", { style: { "grid-area": `${at + 2} / 1` } }, at % 2 === 0 && weekdayName(day)),
  );

  const [body, aside] = partsOf("calendar");
  const before = body.querySelector(".weeks");
  const fromEnd = before ? before.scrollWidth - before.scrollLeft - before.clientWidth : 0;
  const grid = h("div.weeks", { role: "group", "aria-label": "Days", style: { "--weeks": weeks } }, months, weekdays, cells);
  const key = [0, 1, 2, 3, 4].map((heat) => h(`div.day.heat-${heat}`));
  fill(body, grid, h("div.key", h("p", "Faint: out of range"), h("span", "Less"), key, h("span", "More")));
  if (grid.isConnected) grid.scrollLeft = grid.scrollWidth - grid.clientWidth - fromEnd; // Or the one before has stayed.
  fill(aside, "Busiest day: ", button("link", "busiest", () => chooseDays(peak.day, peak.day), datedDay(peak.day)), `, ${measure.text(peak)}`);
}
