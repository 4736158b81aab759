// The rows that came with the page, and those that its server sends later.

import { parseDollars } from "./format.js";
import { byId, redraw } from "./dom.js";
import { perTable } from "./sums.js";

const POLL_MS = 500;
const STARTING_POLL_MS = 150;
const PATIENCE_MS = 5000;

let { run, revision, parts } = JSON.parse(byId("data").textContent);
const tables = new Map();
let connection = new AbortController();
let outage = null;

export const part = (name) => parts[name];
export const about = () => parts.about;
export const isServed = revision !== undefined;
export const isLoaded = () => !isServed || parts.tools_since === null;
/** Why the server gives no news, or null. */
export const trouble = () => outage;
/** Another one after each outage. */
export const currentConnection = () => connection;

export const unpack = perTable((table) => {
  // Copies of one blank row share a shape, which makes them several times faster to fill and to read.
  const blank = Object.fromEntries(Object.keys(table.columns).map((field) => [field, null]));
  const rows = Array.from({ length: table.length }, () => ({ ...blank }));
  for (const [field, { values, codes }] of Object.entries(table.columns)) {
    const read = field.endsWith("_usd") ? values.map((text) => text && parseDollars(text)) : values;
    for (let at = 0; at < rows.length; at++) rows[at][field] = read[codes ? codes[at] : at];
  }
  return rows;
});

/** The rows of `name`, or of `name.past` and `name.recent`. Null until the server has them. */
export function rowsOf(name) {
  if (!tables.has(name)) {
    const own = Object.keys(parts).filter((key) => key.split(".")[0] === name);
    tables.set(name, own.length ? [].concat(...own.map((key) => unpack(parts[key]))) : null);
  }
  return tables.get(name);
}

/** The path is relative, since a proxy may serve the page under a prefix. An outage ends the wait. */
export async function ask(path, query, giveUp = connection.signal) {
  const token = new URLSearchParams(location.search).get("token");
  const waiting = new AbortController();
  const stop = () => waiting.abort(giveUp.reason);
  giveUp.throwIfAborted();
  giveUp.addEventListener("abort", stop);
  const response = await fetch(`${path}?${new URLSearchParams({ token, ...query })}`, { signal: waiting.signal })
    .finally(() => giveUp.removeEventListener("abort", stop)); // A slow line may take long over the rest.
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response.json();
}

const askForNews = (after) => ask("changes", { after }, AbortSignal.timeout(PATIENCE_MS));

async function catchUp() {
  let news = await askForNews(revision);
  if (news.run !== run) {
    news = await askForNews(0);
    // What is shown stays until the new run has it all.
    if (!news.parts.failure && news.parts.about.loaded_since) return;
    parts = {};
    tables.clear();
    connection = new AbortController();
  } else if (news.revision === revision) return;
  ({ run, revision } = news);
  parts = { ...parts, ...news.parts };
  Object.keys(news.parts).forEach((key) => tables.delete(key.split(".")[0]));
  redraw();
}

function reasonFor(error) {
  if (error.name === "TimeoutError") return "Not answering: tokenbook dashboard is suspended or busy";
  return error.cause === 403 ? "Refused: open the address that tokenbook dashboard printed" : "Stopped: run tokenbook dashboard again";
}

/** A hidden page asks for nothing, which lets the server rest. */
export async function follow() {
  for (;;) {
    await pause(outage ? 2 * POLL_MS : isLoaded() || parts.failure ? POLL_MS : STARTING_POLL_MS);
    const reason = document.hidden ? outage : await catchUp().then(() => null, reasonFor);
    if (reason !== outage) {
      outage = reason;
      if (outage) connection.abort();
      else connection = new AbortController();
      redraw();
    }
  }
}

export const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
