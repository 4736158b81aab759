// The calls that a Recorder captured, with those that are pending or failed.

import { capital, count, dollars, nameOf, plain } from "./format.js";
import { byId, costFigure, countFigure, fact, fill, h, named, nothing, offer, partsOf } from "./dom.js";
import { isServed, rowsOf } from "./data.js";
import { answerTo, lackOf } from "./answers.js";
import { addUp, ranked, sumOf } from "./sums.js";
import { choose, chosen } from "./state.js";
import { costColumns, countColumn, nameColumn, table, tokensColumn } from "./tables.js";

const STATES = { succeeded: "", pending: "warn", failed: "bad", partial: "warn", unknown: "warn" };
const ALWAYS_SHOWN = ["succeeded", "pending", "failed"];

const grouping = byId("label");
grouping.addEventListener("change", () => choose({ label: grouping.value || null }));

/** A call with several models is in several rows, so each day also has a row for all, whose kind is null. */
export function callsIn(view) {
  const rows = rowsOf("calls").filter((row) => view.inRange(row) && view.matches(row));
  const parts = rows.filter((row) => row.kind !== null);
  return { parts, wholes: view.filters.has("model") ? parts : rows.filter((row) => row.kind === null) };
}

function stateCount(rows, state) {
  const number = addUp(rows, state);
  return h(`span.${number ? STATES[state] : "muted"}`, countFigure(number));
}

/** As in the `calls` report: the cost of a call that is pending or was cut short is unknown, and not $0. */
function callCost(sum) {
  const isKnown = !sum.unpriced_events && !addUp(sum.rows, "uncertain");
  return costFigure(sum, isKnown ? dollars(sum.cost_usd) : sum.cost_usd ? `~${dollars(sum.cost_usd)}` : "-");
}

const callColumns = (states) => [
  countColumn("Calls", "events"),
  ...states.filter((state) => state !== "succeeded").map((state) =>
    countColumn(capital(state), state, { value: ({ rows }) => addUp(rows, state), cell: ({ rows }) => stateCount(rows, state), optional: state === "pending" }),
  ),
  tokensColumn({ optional: true }),
  ...costColumns({ cell: callCost }),
];

function callsByModel(parts, states) {
  const columns = [
    nameColumn("model", { cell: ({ model, kind }) => [named("model", model), kind === "session" && h("span.tag", "session")] }),
    ["provider", "operation"].map((field) => nameColumn(field, { optional: true })),
    nameColumn("kind", { cell: null }),
    callColumns(states),
  ];
  return table("calls", columns, ranked(parts, "kind", "provider", "model", "operation"), { usual: 15 });
}

function callsByLabel(view, label, states) {
  const answer = answerTo("labels", { ...view.query, label }, "label values");
  if (!answer.rows) return lackOf(answer, "labels");
  const columns = [{ title: plain(label), value: ({ value }) => value, cell: ({ value }) => named("label", value) }, callColumns(states)];
  const omitted = answer.rows[0]?.omitted;
  return [...table("labels", columns, ranked(answer.rows, "value"), { usual: 15 }), omitted && h("p.aside", `${count(omitted)} cheaper values are left out.`)];
}

/** The one that is chosen, or "". Labels can name customers, so a saved page has none. */
function offerLabels(view) {
  const label = (isServed && chosen().get("label")) || "";
  const known = isServed ? (answerTo("labels", view.query).rows ?? []).map((row) => row.label) : [];
  const names = [...new Set([...known, label])].filter(Boolean);
  offer(grouping, [["", "By model"], ...names.map((name) => [name, `By ${nameOf("label", name, 80)}`])], label);
  grouping.hidden = !names.length;
  return label;
}

export function showCalls(view) {
  const [body] = partsOf("calls");
  const { parts, wholes } = callsIn(view);
  const label = offerLabels(view);
  if (!parts.length) return fill(body, nothing("None in this range with these filters."));

  const sum = sumOf(wholes);
  const states = Object.keys(STATES).filter((state) => ALWAYS_SHOWN.includes(state) || addUp(wholes, state));
  const facts = h(
    "dl.facts",
    fact("Calls", countFigure(sum.events)),
    states.map((state) => fact(capital(state), stateCount(wholes, state))),
    fact("Cost", callCost(sum)),
  );
  const sessions = parts.some((row) => row.kind === "session");
  const note = sessions && h("p.aside", "Recorded sessions are not added to the overview's totals: the agents' own logs count them.");
  fill(body, facts, label ? callsByLabel(view, label, states) : callsByModel(parts, states), note);
}
