// A day is its ISO date in the report's time zone. Python has placed all usage, so this is calendar arithmetic only.

const DAY_MS = 86_400_000;

const formatter = (options) => {
  const known = new Map();
  let format;
  return (day) => {
    format ??= new Intl.DateTimeFormat("en-US", { timeZone: "UTC", ...options });
    return known.get(day) ?? known.set(day, format.format(Date.parse(day))).get(day);
  };
};

export const shortDay = formatter({ month: "short", day: "numeric" });
export const fullDay = formatter({ weekday: "short", month: "short", day: "numeric", year: "numeric" });
export const datedDay = formatter({ month: "short", day: "numeric", year: "numeric" });
export const monthName = formatter({ month: "short" });
export const monthAndYear = formatter({ month: "short", year: "numeric" });
export const weekdayName = formatter({ weekday: "short" });

/** Times arrive as ISO text in the report's time zone, which need not be the browser's. */
export const dayOf = (time) => time.slice(0, 10);
export const clockOf = (time) => time.slice(11, 16);
export const moment = (time) => `${datedDay(dayOf(time))}, ${clockOf(time)}`;
export const dayRange = (since, until) => (since === until ? datedDay(since) : `${datedDay(since)} – ${datedDay(until)}`);

export const addDays = (day, days) => new Date(Date.parse(day) + days * DAY_MS).toISOString().slice(0, 10);
export const daysBetween = (first, last) => (Date.parse(last) - Date.parse(first)) / DAY_MS;
export const isDay = (text) => /^(19[7-9]\d|2\d{3})-\d\d-\d\d$/.test(text) && Date.parse(text) >= 0 && addDays(text, 0) === text;
export const earlier = (a, b) => (a < b ? a : b);
export const later = (a, b) => (a > b ? a : b);

/** `weekStart` counts from Monday, as 0. */
export function periodStart(day, unit, weekStart) {
  if (unit === "month") return `${day.slice(0, 8)}01`;
  return unit === "week" ? addDays(day, -((new Date(day).getUTCDay() + 13 - weekStart) % 7)) : day;
}

export const nextPeriod = (start, unit) =>
  unit === "month" ? periodStart(addDays(start, 31), unit) : addDays(start, unit === "week" ? 7 : 1);
