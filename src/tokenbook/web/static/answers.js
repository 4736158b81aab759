// What the page asks its server for only when it shows it. A saved page holds some of the answers.

import { plain } from "./format.js";
import { nothing, redraw, waiting } from "./dom.js";
import { ask, currentConnection, isServed, part, pause, rowsOf, trouble, unpack } from "./data.js";

const REST = 4; // Times as long as an answer took, before it is brought up to date.

const latest = new Map();
const underWay = new Set();

async function renew(slot, path, query, key) {
  const [looked, connection, began] = [part("looked"), currentConnection(), performance.now()];
  underWay.add(slot);
  const outcome = await ask(path, query).then((table) => ({ rows: unpack(table) }), (error) => ({ error }));
  const before = latest.get(slot);
  // What an outage cuts short leaves the last answer standing.
  const stands = outcome.error && !outcome.error.cause && before?.key === key && before.rows;
  const answer = { ...(stands ? { rows: before.rows } : outcome), key, looked, connection, isResting: true };
  latest.set(slot, answer);
  underWay.delete(slot);
  redraw();
  await pause(outcome.error ? 0 : REST * (performance.now() - began));
  answer.isResting = false;
  if (isStale(answer)) redraw();
}

const isStale = ({ looked, connection }) => looked !== part("looked") || connection !== currentConnection();

/**
 * `{rows}`, `{error}`, or `{}` until there is an answer, which then redraws the page. It is asked for again after
 * any change of the data. Each slot has one question under way at most.
 */
export function answerTo(path, query = {}, slot = path) {
  if (!isServed) return { rows: rowsOf(path) };
  const key = JSON.stringify(query);
  const answer = latest.get(slot)?.key === key ? latest.get(slot) : null;
  if (trouble()) return answer?.rows ? answer : { error: new Error("It will be when the command is back.") };
  if (!underWay.has(slot) && (!answer || (isStale(answer) && !answer.isResting))) renew(slot, path, query, key);
  return answer?.rows || answer?.connection === currentConnection() ? answer : {}; // An outage's error ends with it.
}

/** What to show in place of an answer that has no rows. */
export const lackOf = ({ error }, what) =>
  error ? nothing(`The ${what} could not be read. ${plain(error.message)}`) : waiting(`Reading the ${what}…`);
