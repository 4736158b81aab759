// The calls that a Recorder captured, with those that are pending or failed.

import { capital, nameOf } from "./format.js";
import { byId, costFigure, countFigure, fact, fill, h, nothing } from "./dom.js";
import { rowsOf } from "./data.js";
import { addUp, ranked, sumOf } from "./sums.js";
import { costColumn, countColumn, firstOf, table, tokensColumn } from "./tables.js";

const STATES = { succeeded: "", pending: "warn", failed: "bad", partial: "warn", unknown: "warn" };
const ALWAYS_SHOWN = ["succeeded", "pending", "failed"];

/** A call with several models is in several rows, so each day also has a row for all, whose kind is null. */
export function callsIn(view) {
  const rows = rowsOf("calls")?.filter((row) => view.inRange(row) && view.matches(row)) ?? [];
  const parts = rows.filter((row) => row.kind !== null);
  return { parts, wholes: view.filters.has("model") ? parts : rows.filter((row) => row.kind === null) };
}

function stateCount(rows, state) {
  const number = addUp(rows, state);
  return h(`span.${number ? STATES[state] : "muted"}`, countFigure(number));
}

export function showCalls(view) {
  const [body, aside] = [".body", ".aside"].map((part) => byId("calls").querySelector(part));
  const { parts, wholes } = callsIn(view);
  fill(aside, parts.length && "Recorded subtotals, not an invoice");
  if (!rowsOf("calls")) return fill(body, nothing("Reading captured calls…"));
  if (!rowsOf("calls").length) {
    return fill(body, nothing("Record your application's own model calls with ", h("code", "tokenbook.Recorder().instrument(client)"), "."));
  }
  if (!parts.length) return fill(body, nothing("None in this range with these filters."));

  const sum = sumOf(wholes);
  const states = Object.keys(STATES).filter((state) => ALWAYS_SHOWN.includes(state) || addUp(wholes, state));
  const facts = h(
    "dl.facts",
    fact("Calls", countFigure(sum.events)),
    states.map((state) => fact(capital(state), stateCount(wholes, state))),
    fact("Cost", costFigure(sum)),
  );
  const columns = [
    { title: "Model", cell: ({ model, kind }) => [h("bdi", nameOf("model", model)), kind === "session" && h("span.tag", "session")] },
    { title: "Provider", cell: ({ provider }) => h("bdi.muted", nameOf("provider", provider)), optional: true },
    { title: "Operation", cell: ({ operation }) => h("bdi.muted", nameOf("operation", operation)), optional: true },
    countColumn("Calls", "events", { width: 72 }),
    ...["pending", "failed"].map((state) => countColumn(capital(state), state, { cell: ({ rows }) => stateCount(rows, state), optional: true })),
    { ...tokensColumn, width: 84, optional: true },
    costColumn,
  ];
  const sessions = parts.some((row) => row.kind === "session");
  const note = sessions && h("p.aside.more", "Recorded sessions are not added to the totals above: the agents' own logs count them.");
  firstOf(body, ranked(parts, "kind", "provider", "model", "operation"), 6, (first) => [facts, table(columns, first), note]);
}
