// The sessions, and the search among them.

import { count, duration, plural } from "./format.js";
import { byId, fill, named, nothing, partsOf, segments, waiting } from "./dom.js";
import { datedDay, later } from "./days.js";
import { costliestName, lastMoment, ranked, secondsOf } from "./sums.js";
import { choice, choose, chosen } from "./state.js";
import { costColumns, countColumn, nameColumn, startOver, table, tokensColumn } from "./tables.js";
import { hasTitles, titlesToCome } from "./titles.js";
import { measureOf } from "./measures.js";
import { placeOf, sessionButton, titleOfRows } from "./session_links.js";

const ORDERS = { cost: "Largest", latest: "Latest" };
const SEARCHED = ["source", "session", "project", "branch", "model", "person", "client"];

const search = byId("search");
search.addEventListener("input", () => choose({ search: search.value || null }, true));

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
  search.placeholder = `Search ${hasTitles() ? "titles, " : ""}projects, ids…`;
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
