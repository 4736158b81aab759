// The periods that a range is drawn in: hours, days, weeks or months.

import { addDays, clockOf, datedDay, dayOf, daysBetween, earlier, fullDay, later, monthAndYear, nextPeriod, periodStart, shortDay } from "./days.js";
import { about, isServed, part } from "./data.js";
import { answerTo } from "./answers.js";

const LONGEST_EMPTY_RANGE = 730;
const TITLES = { day: fullDay, week: (start) => `Week of ${datedDay(start)}`, month: monthAndYear };

/** An hour comes with its offset, so one that a change of the clocks repeats has two bars. */
function hoursOf(view, all) {
  const rows = all.filter((row) => dayOf(row.hour) === view.since && view.matches(row));
  const used = [...new Set(rows.map((row) => row.hour))].sort((a, b) => Date.parse(a) - Date.parse(b));
  const starts = Array.from({ length: 24 }, (_, at) => `${view.since}T${String(at).padStart(2, "0")}`).flatMap((hour) => {
    const own = used.filter((start) => start.startsWith(hour));
    return own.length ? own : [`${hour}:00`];
  });
  const periods = starts.map((start) => ({ start, name: start, label: clockOf(start), title: `${fullDay(view.since)}, ${clockOf(start)}` }));
  return { unit: "hour", periods, rows, startOf: (row) => row.hour };
}

/** `{unit, periods, rows, startOf(row), isWaiting}`. A period with `since` and `until` can become the range. */
export function periodsOf(view) {
  let { since, until } = view;
  const hours = since === until && (isServed || since >= part("hours_since")) ? answerTo("hours", { day: since }) : null;
  if (hours && !hours.error) return { ...hoursOf(view, hours.rows ?? []), isWaiting: !hours.rows };
  if (daysBetween(since, until) > LONGEST_EMPTY_RANGE) {
    [since, until] = [later(since, view.extent.first), earlier(until, view.extent.last)];
  }
  const days = daysBetween(since, until);
  const unit = days < 120 ? "day" : days < 730 ? "week" : "month";
  const isThisYear = [since, until].every((day) => parseInt(day) === new Date().getFullYear());
  const labelOf = unit === "month" ? monthAndYear : isThisYear ? shortDay : datedDay;
  const periods = [];
  for (let start = periodStart(since, unit, about().week_start); start <= until; start = nextPeriod(start, unit)) {
    const ends = { since: later(start, since), until: earlier(addDays(nextPeriod(start, unit), -1), until) };
    periods.push({ start, name: start.slice(0, unit === "month" ? 7 : 10), label: labelOf(start), title: TITLES[unit](start), ...ends });
  }
  const starts = new Map([...new Set(view.rows.map((row) => row.day))].map((day) => [day, periodStart(day, unit, about().week_start)]));
  return { unit, periods, rows: view.rows, startOf: (row) => starts.get(row.day) };
}
