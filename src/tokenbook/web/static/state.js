// What the reader has chosen. It lives in the URL's fragment, which works for a saved file too.

import { addDays, earlier, isDay, later } from "./days.js";
import { about, rowsOf } from "./data.js";
import { perTable, ranked, sumOf } from "./sums.js";

export const FILTERS = ["source", "model", "project", "branch", "machine"];
export const PRESETS = { "1d": "Today", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "Year", all: "All" };

export const chosen = () => new URLSearchParams(location.hash.slice(1));

/** One of the keys of `choices`; by default the first. */
export function choice(name, choices) {
  const value = chosen().get(name);
  return Object.hasOwn(choices, value) ? value : Object.keys(choices)[0];
}

/** Null removes a choice. "" is a name: that of no branch, or of this machine. */
export function choose(changes) {
  const next = chosen();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) next.delete(name);
    else next.set(name, value);
  }
  location.hash = `${next}` || "range=" + usualPreset();
}

export const chooseDays = (since, until) => choose({ range: null, since, until });
export const choosePreset = (range) => choose({ range, since: null, until: null });
export const clearFilters = () => choose(Object.fromEntries(FILTERS.map((name) => [name, null])));

/** Choosing the same names again lets go of them. */
export function toggleFilter(names) {
  const isChosen = Object.entries(names).every(([field, name]) => chosen().get(field) === name);
  choose(isChosen ? Object.fromEntries(Object.keys(names).map((field) => [field, null])) : names);
}

/** The days with usage, and each filter's names, costliest first. */
export const extentOf = perTable((rows) => ({
  first: rows.reduce((day, row) => earlier(day, row.day), rows[0]?.day),
  last: rows.reduce((day, row) => later(day, row.day), rows[0]?.day),
  names: Object.fromEntries(FILTERS.map((field) => [field, ranked(rows, field).map((sum) => sum[field])])),
}));

/** A page that the command has bounded, or whose usage is all old, opens on all that it holds. */
function usualPreset() {
  const { since, until, today } = about();
  return since || until || extentOf(rowsOf("usage")).last < addDays(today, -29) ? "all" : "30d";
}

function range(extent) {
  const { today, since: start, until: end } = about();
  const all = { since: start ?? extent.first ?? today, until: end ?? later(today, extent.last ?? today) };
  all.since = earlier(all.since, all.until);
  const [since, until, asked] = ["since", "until", "range"].map((name) => chosen().get(name));
  if (isDay(since) || isDay(until)) {
    const ends = [isDay(since) ? since : earlier(all.since, until), isDay(until) ? until : later(all.until, since)];
    return { since: earlier(...ends), until: later(...ends) };
  }
  const preset = Object.hasOwn(PRESETS, asked) ? asked : usualPreset();
  return preset === "all" ? { preset, ...all } : { preset, since: addDays(today, 1 - parseInt(preset)), until: today };
}

/** The range and filters, and the usage that they select. */
export function currentView() {
  const usage = rowsOf("usage");
  const extent = extentOf(usage);
  const { preset, since, until } = range(extent);
  const filters = FILTERS.filter((field) => chosen().has(field)).map((field) => [field, chosen().get(field)]);
  const matches = (row) => filters.every(([field, name]) => row[field] === name);
  const inRange = (row) => row.day >= since && row.day <= until;
  const anyDay = usage.filter(matches);
  const rows = anyDay.filter(inRange);
  // A server that has just started sends the latest days first. Sums that reach further back would be short.
  const isWhole = !about().loaded_since || (preset !== "all" && since >= about().loaded_since && rows.length > 0);
  return { preset, since, until, filters: new Map(filters), matches, inRange, extent, anyDay, rows, sum: sumOf(rows), isWhole };
}
