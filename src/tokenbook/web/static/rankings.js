// The costliest projects, branches, models and sessions.

import { capital, duration, nameOf, percent, plain } from "./format.js";
import { button, byId, fill, h, meter, named, nothing, segments } from "./dom.js";
import { datedDay, later, shortDay } from "./days.js";
import { about } from "./data.js";
import { costliestName, ranked } from "./sums.js";
import { choice, choose, toggleFilter } from "./state.js";
import { costColumn, countColumn, firstOf, table, tokensColumn } from "./tables.js";
import { measureOf } from "./spend.js";

const ORDERS = { cost: "Largest", latest: "Latest" };

const bodyOf = (id) => byId(id).querySelector(".body");

export const lastMoment = (rows) => rows.reduce((last, row) => Math.max(last, row.last), -Infinity);
export const lasted = (rows) => duration((lastMoment(rows) - rows.reduce((first, row) => Math.min(first, row.first), Infinity)) / 1000);

/** By the first of `fields`; a second one tells like names apart. A click filters the page. */
function showRanking(view, id, ...fields) {
  const measure = measureOf(view);
  const sums = ranked(view.rows, ...fields).sort(measure.order);
  const [field, within] = fields;
  const name = (sum) => {
    const names = Object.fromEntries(fields.map((one) => [one, sum[one]]));
    const label = [named(field, sum[field]), within && h("span.muted", " · ", named(within, sum[within]))];
    return [button("", JSON.stringify(names), () => toggleFilter(names), label), meter(measure.size(sum) / measure.size(sums[0]))];
  };
  const share = (sum) => h("span.muted", measure.text(sum) === "-" ? "-" : percent(measure.size(sum), measure.size(view.sum)));
  const columns = [
    { title: capital(field), cell: name },
    { ...costColumn, title: measure.name, cell: measure.figure },
    { title: "Share", cell: share, width: 64, number: true },
  ];
  firstOf(bodyOf(id), sums, 6, (first) => table(columns, first));
}

export function showRankings(view) {
  showRanking(view, "projects", "project");
  showRanking(view, "branches", "branch", "project");
  showRanking(view, "models", "model");
}

export function showSessions(view) {
  const order = choice("order", ORDERS);
  segments(byId("order"), ORDERS, order, (value) => choose({ order: value }));
  const sums = ranked(view.rows.filter((row) => row.session), "source", "session");
  if (!sums.length) return fill(bodyOf("sessions"), nothing("None of this usage belongs to a session."));
  if (order === "latest") sums.forEach((sum) => (sum.last = lastMoment(sum.rows)));
  sums.sort(order === "latest" ? (a, b) => b.last - a.last : measureOf(view).order);

  const open = ({ source, session, rows }) => {
    const branch = costliestName(rows, "branch");
    const key = `${source}/${session}`;
    const label = [named("project", costliestName(rows, "project")), branch && h("span.muted", " · ", named("branch", branch))];
    return button("", key, () => choose({ session: key }), label);
  };
  const lastDay = ({ rows }) => {
    const day = rows.map((row) => row.day).reduce(later);
    return day.slice(0, 4) === about().today.slice(0, 4) ? shortDay(day) : datedDay(day);
  };
  const columns = [
    { title: "Session", cell: open },
    { title: "Source", cell: ({ source, session }) => h("span.muted", { title: plain(session) }, nameOf("source", source)), width: 84, optional: true },
    { title: "Last active", cell: (sum) => h("span.muted", lastDay(sum)), width: 108, optional: true },
    { title: "Length", cell: ({ rows }) => lasted(rows), width: 76, number: true, optional: true },
    countColumn("Requests", "events", { optional: true }),
    tokensColumn,
    { ...costColumn, width: 88 },
  ];
  firstOf(bodyOf("sessions"), sums, 10, (first) => table(columns, first));
}
