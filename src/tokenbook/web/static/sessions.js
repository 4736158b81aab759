// The sessions, and the search among them.

import { count, duration, nameOf, plain, plural } from "./format.js";
import { button, byId, fill, h, named, nothing, partsOf, segments, waiting } from "./dom.js";
import { datedDay, later } from "./days.js";
import { rowsOf } from "./data.js";
import { costliestName, groupBy, lastMoment, perTable, ranked, secondsOf } from "./sums.js";
import { choice, choose, chosen } from "./state.js";
import { costColumns, countColumn, nameColumn, startOver, table, tokensColumn } from "./tables.js";
import { sessionKey, titleOf, titlesToCome } from "./titles.js";
import { measureOf } from "./measures.js";

const ORDERS = { cost: "Largest", latest: "Latest" };
const SEARCHED = ["source", "session", "project", "branch", "model", "person", "client"];
const ID_SHOWN = 16;

const search = byId("search");
search.addEventListener("input", () => choose({ search: search.value || null }, true));

let opening = null;

/** The key of the control that opened a session, once. */
export const takeOpener = () => [opening, (opening = null)][0];

const bySession = perTable((rows) => groupBy(rows.filter((row) => row.session), sessionKey));

/** All of a session's rows, whatever the range and filters. */
export const wholeSession = (key) => bySession(rowsOf("usage")).get(key);

export const placeOf = (rows) =>
  [nameOf("project", costliestName(rows, "project")), plain(costliestName(rows, "branch"), 200)].filter(Boolean).join(" · ");

export const titleOfRows = (rows) => titleOf({ ...rows[0], last: lastMoment(rows) });

/** Opens the session's timeline. `scope` tells apart the buttons of a session that is listed more than once. */
export function sessionButton(session, scope, rows = wholeSession(sessionKey(session))) {
  const key = sessionKey(session);
  const open = () => {
    opening = `${scope} ${key}`;
    choose({ session: key });
  };
  const [title, place] = rows ? [titleOfRows(rows), placeOf(rows)] : ["", nameOf("source", session.source)];
  return button("", `${scope} ${key}`, open, h("bdi", title || place), " ", h("bdi.detail", title ? place : plain(session.session, ID_SHOWN)));
}

function hasAll(words, { rows }) {
  const names = new Set(rows.flatMap((row) => SEARCHED.map((field) => row[field] ?? "")));
  const text = [...names, titleOfRows(rows)].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

export function showSessions(view) {
  const [body, aside] = partsOf("sessions");
  const order = choice("order", ORDERS);
  segments(byId("order"), ORDERS, order, (value) => {
    startOver("sessions");
    choose({ order: value });
  });
  const typed = chosen().get("search") ?? "";
  if (search.value !== typed) search.value = typed;
  const words = typed.toLowerCase().split(/\s+/).filter(Boolean);

  const all = ranked(view.rows.filter((row) => row.session), "source", "session");
  const sums = words.length ? all.filter((sum) => hasAll(words, sum)) : all;
  const searching = titlesToCome() > 0 && waiting(`Searching ${count(titlesToCome())} more titles…`);
  fill(aside, `${words.length ? `${count(sums.length)} of ` : ""}${plural(all.length, "session")}`);
  if (!sums.length) return fill(body, searching || nothing(all.length ? "No session has all of these words." : "None of this usage belongs to a session."));
  sums.forEach((sum) => (sum.last = lastMoment(sum.rows)));
  sums.sort(order === "latest" ? (a, b) => b.last - a.last : measureOf(view).order);

  const main = (field) => ({ rows }) => costliestName(rows, field);
  const lastDay = ({ rows }) => rows.map((row) => row.day).reduce(later);
  const columns = [
    { title: "Session", value: ({ rows }) => titleOfRows(rows) || placeOf(rows), cell: (sum) => sessionButton(sum, "sessions", sum.rows) },
    { title: "Id", value: ({ session }) => session },
    ["project", "branch"].map((field) => nameColumn(field, { value: main(field), cell: null })),
    view.extent.names.person.length && nameColumn("person", { value: main("person"), cell: (sum) => named("person", main("person")(sum)) }),
    nameColumn("source", { narrow: true, optional: true }),
    { title: "Last active", value: lastDay, cell: (sum) => datedDay(lastDay(sum)), number: true, optional: true },
    { title: "Length", value: ({ rows }) => Math.round(secondsOf(rows)), cell: ({ rows }) => duration(secondsOf(rows)), number: true, optional: true },
    countColumn("Requests", "events", { optional: true }),
    tokensColumn({ optional: true }),
    costColumns(),
  ];
  fill(body, table("sessions", columns.flat(), sums, { usual: 15 }), searching);
}
