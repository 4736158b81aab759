// The rows that came with the page, and those that its server sends later.

import { parseDollars } from "./format.js";
import { byId } from "./dom.js";
import { addDays } from "./days.js";

const POLL_MS = 500;
const STARTING_POLL_MS = 150;
const FEWEST_LIMIT_DAYS = 6;

let { revision, parts } = JSON.parse(byId("data").textContent);
const unpacked = new WeakMap();
const tables = new Map();
let olderWindows = null;

export const about = () => parts.about;
export const failure = () => parts.failure;
export const isServed = revision !== undefined;

function unpack(table) {
  if (!unpacked.has(table)) {
    // Copies of one blank row share a shape, which makes them several times faster to fill and to read.
    const blank = Object.fromEntries(Object.keys(table.columns).map((field) => [field, null]));
    const rows = Array.from({ length: table.length }, () => ({ ...blank }));
    for (const [field, { values, codes }] of Object.entries(table.columns)) {
      const read = field.endsWith("_usd") ? values.map((text) => text && parseDollars(text)) : values;
      for (let at = 0; at < rows.length; at++) rows[at][field] = read[codes ? codes[at] : at];
    }
    unpacked.set(table, rows);
  }
  return unpacked.get(table);
}

/** The rows of `name`, or of `name.past` and `name.recent`. Null until the server has them. */
export function rowsOf(name) {
  if (!tables.has(name)) {
    const own = Object.keys(parts).filter((part) => part.split(".")[0] === name);
    tables.set(name, own.length ? [].concat(...own.map((part) => unpack(parts[part]))) : null);
  }
  return tables.get(name);
}

async function ask(path, query) {
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...query })}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

/** Null if a saved page does not hold it. */
export async function stepsOf(source, session) {
  if (isServed) return unpack(await ask("timeline", { source, session }));
  const saved = parts.timelines.find(([from, id]) => from === source && id === session);
  return saved ? unpack(saved[2]) : null;
}

/** The rows of the windows that were open on `day` or shortly before. Null if a saved page does not hold them. */
export async function windowsUpTo(day) {
  if (day >= addDays(parts.limits_since, isServed ? FEWEST_LIMIT_DAYS : 0)) return rowsOf("limits");
  if (!isServed) return null;
  if (olderWindows?.day !== day) olderWindows = { day, rows: ask("limits", { until: day }).then(unpack) };
  return olderWindows.rows;
}

/** A hidden page asks for nothing, which lets the server rest. */
export async function follow(onChange, onConnection) {
  onConnection(true);
  for (;;) {
    await pause("tools.past" in parts || failure() ? POLL_MS : STARTING_POLL_MS);
    if (!document.hidden) {
      const news = await ask("changes", { after: revision }).catch(() => null);
      onConnection(news !== null);
      if (news && news.revision !== revision) {
        revision = news.revision;
        parts = { ...parts, ...news.parts };
        Object.keys(news.parts).forEach((part) => tables.delete(part.split(".")[0]));
        onChange();
      }
      if (!news) await pause(4 * POLL_MS);
    }
  }
}

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
