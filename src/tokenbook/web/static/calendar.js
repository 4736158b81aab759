// A heat map of days. Those outside the range are faint, and a click makes one day the range.

import { byId, fill, h } from "./dom.js";
import { addDays, daysBetween, earlier, fullDay, later, monthName, periodStart, shortDay, weekdayName } from "./days.js";
import { about } from "./data.js";
import { ranked } from "./sums.js";
import { chooseDays } from "./state.js";
import { measureOf } from "./spend.js";

const FEWEST_WEEKS = 30;
const MOST_WEEKS = 53;
const ARROWS = { ArrowLeft: -7, ArrowRight: 7, ArrowUp: -1, ArrowDown: 1 };

/** Up to a year of whole weeks. They end with the latest day, unless the range is older than that. */
function shownDays(view) {
  const latest = later(about().until ?? about().today, view.extent.last);
  const isOld = daysBetween(view.until, latest) > 7 * (MOST_WEEKS - 1);
  const last = isOld ? view.until : latest;
  const weeks = Math.min(Math.max(Math.ceil(daysBetween(view.extent.first, last) / 7) + 1, FEWEST_WEEKS), MOST_WEEKS);
  const first = addDays(periodStart(last, "week", about().week_start), -7 * (weeks - 1));
  return { weeks, days: Array.from({ length: daysBetween(first, last) + 1 }, (_, at) => addDays(first, at)) };
}

/** 1 to 4: the quartile among the active days. */
function heatScale(sizes) {
  const sorted = sizes.toSorted((a, b) => a - b);
  return (size) => Math.ceil((4 * (sorted.lastIndexOf(size) + 1)) / sorted.length);
}

function moveFocus(event) {
  const cells = [...event.currentTarget.querySelectorAll("button")];
  const next = cells[cells.indexOf(event.target) + ARROWS[event.key]];
  if (!next) return;
  event.preventDefault();
  event.target.tabIndex = -1;
  next.tabIndex = 0;
  next.focus();
}

export function showCalendar(view) {
  const measure = measureOf(view);
  const { weeks, days } = shownDays(view);
  const sums = new Map(ranked(view.anyDay, "day").map((sum) => [sum.day, sum]));
  const heatOf = heatScale(days.filter((day) => sums.has(day)).map((day) => measure.size(sums.get(day))));
  const tabStop = later(earlier(view.until, days.at(-1)), days[0]);
  const columnOf = (at) => Math.floor(at / 7) + 2;

  const cells = days.map((day, at) => {
    const sum = sums.get(day);
    const said = `${fullDay(day)}: ${sum ? measure.text(sum) : "no usage"}`;
    return h(`button.day.heat-${sum ? heatOf(measure.size(sum)) : 0}.${view.inRange({ day }) ? "" : "outside"}`, {
      type: "button",
      title: said,
      "aria-label": said,
      "data-key": day,
      tabindex: day === tabStop ? 0 : -1,
      style: { "grid-area": `${(at % 7) + 2} / ${columnOf(at)}` },
      onclick: () => chooseDays(day, day),
    });
  });
  const months = days.map((day, at) => {
    const style = { "grid-column": `${columnOf(at)} / span 2` };
    return day.endsWith("-01") && columnOf(at) <= weeks && h("span.month", { style }, monthName(day));
  });
  const weekdays = days.slice(0, 7).map((day, at) =>
    h("span.weekday", { style: { "grid-area": `${at + 2} / 1` } }, at % 2 === 0 && weekdayName(day)),
  );

  const card = byId("calendar");
  const before = card.querySelector(".weeks");
  const fromEnd = before ? before.scrollWidth - before.scrollLeft - before.clientWidth : 0;
  const grid = h("div.weeks", { role: "group", "aria-label": "Days", style: { "--weeks": weeks }, onkeydown: moveFocus }, months, weekdays, cells);
  const key = [0, 1, 2, 3, 4].map((heat) => h(`div.day.heat-${heat}`));
  fill(card.querySelector(".body"), grid, h("div.key", h("p", "Faint: out of range"), h("span", "Less"), key, h("span", "More")));
  grid.scrollLeft = grid.scrollWidth - grid.clientWidth - fromEnd;

  const [peak] = [...sums.values()].filter(view.inRange).sort(measure.order);
  fill(card.querySelector(".aside"), `Busiest day: ${shortDay(peak.day)}, ${measure.text(peak)}`);
}
