// Sessions' titles. They are content, so the server reads them from the logs as they are shown, and no file has them.

import { plain } from "./format.js";
import { redraw } from "./dom.js";
import { about, ask, currentConnection, isServed, part, trouble, unpack } from "./data.js";

const AT_ONCE = 60; // Their ids must fit the URL that a proxy allows.
const RUNNING_MS = 600_000;

const titles = new Map();
const wanted = new Set();
let isAsking = false;

export const sessionKey = ({ source, session }) => `${source}/${session}`;
export const hasTitles = () => isServed && about().local;
export const titlesToCome = () => wanted.size;

/** "" if it has none, or none yet. `last` is the time of its last request: a running session may get a new one. */
export function titleOf(session) {
  const known = titles.get(sessionKey(session));
  const isRunning = Date.now() - session.last < RUNNING_MS;
  const isDue = known?.connection !== currentConnection() || (isRunning && known.looked !== part("looked"));
  if (isDue && hasTitles() && !trouble()) wanted.add(sessionKey(session));
  return known?.title ?? "";
}

/** Fetches the first of those that the drawing just done has asked for. */
export async function fetchTitles() {
  const keys = [...wanted].slice(0, AT_ONCE);
  wanted.clear();
  if (isAsking || !keys.length) return;
  const asOf = { looked: part("looked"), connection: currentConnection() };
  isAsking = true;
  const rows = await ask("titles", { sessions: keys.join("\n") }).then(unpack, () => []);
  isAsking = false;
  keys.forEach((key) => titles.set(key, { ...titles.get(key), ...asOf }));
  rows.forEach((row) => titles.set(sessionKey(row), { ...asOf, title: plain(row.title) }));
  redraw();
}
