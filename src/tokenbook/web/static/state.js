// What the reader has chosen. It lives in the URL's fragment, which works for a saved file too.

import { addDays, earlier, isDay, later, periodStart } from "./days.js";
import { about, rowsOf } from "./data.js";
import { perTable, ranked, sumOf } from "./sums.js";

export const FILTERS = ["team", "person", "source", "account", "model", "client", "project", "branch", "machine"];
export const NO_FILTERS = Object.fromEntries(FILTERS.map((name) => [name, null]));

let usual = null;

export const chosen = () => new URLSearchParams(location.hash.slice(1));

/** One of the keys of `choices`; by default the first. */
export function choice(name, choices) {
  const value = chosen().get(name);
  return Object.hasOwn(choices, value) ? value : Object.keys(choices)[0];
}

/** Null removes a choice. "" is a name: that of no branch, or of this machine. `inPlace` adds no step for Back. */
export function choose(changes, inPlace = false) {
  const next = chosen();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, value);
  }
  if (`${next}` === `${chosen()}`) return;
  // An empty fragment would scroll to the top.
  location[inPlace ? "replace" : "assign"](`#${`${next}` || `range=${usual ?? "30d"}`}`);
}

export const chooseDays = (since, until, inPlace) => choose({ range: null, since, until }, inPlace);
export const choosePreset = (range) => choose({ range, since: null, until: null });
export const clearFilters = () => choose(NO_FILTERS);

/** Choosing the same names again lets go of the first. The others only say where it belongs. */
export function toggleFilter(names) {
  const isChosen = Object.entries(names).every(([field, name]) => chosen().get(field) === name);
  choose(isChosen ? { [Object.keys(names)[0]]: null } : names);
}

const daysOf = perTable((rows) => [...new Set(rows.map((row) => row.day))]);
const namesOf = perTable((rows) =>
  Object.fromEntries(FILTERS.map((field) => [field, rows[0]?.[field] === undefined ? [] : ranked(rows, field).map((sum) => sum[field])])),
);

/** The first and last day with usage or captured calls, and each filter's names, costliest first. */
function extentOf() {
  const days = ["usage", "calls"].flatMap((name) => daysOf(rowsOf(name))).sort();
  return { first: days[0], last: days.at(-1), names: namesOf(rowsOf("usage")) };
}

/** A page that the command has bounded, or whose usage is all old, opens on all that it holds, and stays so. */
function usualPreset(extent) {
  const { since, until, today } = about();
  if (since || until) usual = "all";
  else if (extent.last) usual ??= extent.last < addDays(today, -29) ? "all" : "30d";
  return usual ?? "30d";
}

/** The days that the command's own range lets the page hold. */
export const bounds = () => ({ since: about().since ?? "1970-01-01", until: about().until ?? "2999-12-31" });

/** Those that the page holds whole. */
function presetsOf(extent) {
  const { today, since, until } = about();
  const month = periodStart(today, "month");
  const latest = (label, days) => ({ label, since: addDays(today, 1 - days), until: today });
  const last = until ?? later(today, extent.last ?? since ?? today);
  const presets = {
    "1d": latest("Today", 1),
    "7d": latest("7 days", 7),
    "30d": latest("30 days", 30),
    "90d": latest("90 days", 90),
    month: { label: "This month", since: month, until: today },
    "last-month": { label: "Last month", since: periodStart(addDays(month, -1), "month"), until: addDays(month, -1) },
    "365d": latest("Year", 365),
  };
  const held = Object.entries(presets).filter(([, own]) => own.since >= bounds().since && own.until <= bounds().until);
  return { ...Object.fromEntries(held), all: { label: "All", since: earlier(since ?? extent.first ?? today, last), until: last } };
}

function range(presets, fallback) {
  const [since, until, asked] = ["since", "until", "range"].map((name) => chosen().get(name));
  if (isDay(since) || isDay(until)) {
    const ends = [isDay(since) ? since : earlier(presets.all.since, until), isDay(until) ? until : later(presets.all.until, since)];
    const held = { since: later(earlier(...ends), bounds().since), until: earlier(later(...ends), bounds().until) };
    if (held.since <= held.until) return held;
  }
  const preset = Object.hasOwn(presets, asked) ? asked : fallback;
  return { preset, ...presets[preset] };
}

/** The range and filters, and the usage that they select. */
export function currentView() {
  const extent = extentOf();
  const presets = presetsOf(extent);
  const { preset, since, until } = range(presets, usualPreset(extent));
  const filters = FILTERS.filter((field) => chosen().has(field)).map((field) => [field, chosen().get(field)]);
  const matches = (row) => filters.every(([field, name]) => row[field] === name);
  const inRange = (row) => row.day >= since && row.day <= until;
  const anyDay = rowsOf("usage").filter(matches);
  const rows = anyDay.filter(inRange);
  // A server that has just started sends the latest days first. Sums that reach further back would be short.
  const isWhole = !about().loaded_since || (preset !== "all" && since >= about().loaded_since && rows.length > 0);
  const query = { since, until, ...Object.fromEntries(filters) };
  return { presets, preset, since, until, filters: new Map(filters), query, matches, inRange, extent, anyDay, rows, sum: sumOf(rows), isWhole };
}
