// One whole session, in a dialog: its sums, where its cost built up, and each step.

import { count, dollars, duration, nameOf, plain, plural, roughDollars, shortCount } from "./format.js";
import { byId, costFigure, countFigure, dollarFigure, fact, fill, focusKey, h, named, nothing } from "./dom.js";
import { clockOf, datedDay, dayOf, earlier, shortDay } from "./days.js";
import { about, isServed, part, unpack } from "./data.js";
import { answerTo, lackOf } from "./answers.js";
import { costliestName, ranked, secondsOf, sumOf } from "./sums.js";
import { choose, chosen } from "./state.js";
import { dollarTick, draw, labelAxis, resolved, valueAxis } from "./charts.js";
import { costColumns, markRow, nameColumn, startOver, table, tokensColumn } from "./tables.js";
import { placeOf, takeOpener, titleOfRows, wholeSession } from "./session_links.js";

const STEPS_AT_FIRST = 150;

const dialog = byId("session");
let opened = null; // {key, opener}
let isJumping = false;

byId("session-close").addEventListener("click", () => dialog.close());
// Opening it was a step for Back, so closing it is that step. Otherwise Back would open it again.
dialog.addEventListener("close", () => {
  if (!dialog.open && opened?.key === chosen().get("session") && !opened.isClosing) {
    opened.isClosing = true;
    if (opened.opener) history.back();
    else choose({ session: null }, true);
  }
});
dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
});

const lookOf = (step) => (step.kind === "request" ? "" : step.role === "user" ? "prompt" : "minor");

function describe(step) {
  const subagentTag = step.subagent && h("span.tag", { title: plain(step.subagent) }, "subagent");
  if (step.kind === "request") {
    const rebuilt = step.cache_rebuilt && h("span.tag.warn", { title: "A large cache write after a pause" }, "cache rebuilt");
    return [named("model", step.model), subagentTag, rebuilt];
  }
  if (step.kind === "message") return [step.role === "user" ? "Prompt" : "↳ Reply", `, ${plural(step.length, "character")}`, subagentTag];
  const seconds = step.duration_seconds;
  const took = seconds !== null && `, ${seconds < 10 ? `${seconds.toFixed(1)}s` : duration(seconds)}`;
  return ["↳ ", named("tool", step.tool), took, step.failed && h("span.tag.warn", "failed")];
}

function plotRequests(steps, when) {
  const requests = steps.filter((step) => step.kind === "request");
  const line = (label, color, yAxisID, data, more) => ({
    label, yAxisID, data, borderColor: resolved(color), backgroundColor: resolved(color), pointRadius: requests.length > 1 ? 0 : 3, ...more,
  });
  const datasets = [
    line("Running cost", "--series-0", "y", requests.map((step) => roughDollars(step.running_cost_usd)), { borderWidth: 2.5 }),
    line("Prompt size", "--series-1", "prompt", requests.map((step) => step.prompt), { borderWidth: 1.5 }),
  ];
  const label = ({ datasetIndex, dataIndex: at }) =>
    datasetIndex ? `Prompt: ${count(requests[at].prompt)} tokens` : `So far: ${dollars(requests[at].running_cost_usd)}`;
  draw(byId("session-chart"), "line", { labels: requests.map((step) => when(step).slice(0, -3)), datasets }, {
    scales: { x: labelAxis(), y: valueAxis(dollarTick), prompt: valueAxis(shortCount, { position: "right", grid: { display: false } }) },
    legend: { align: "end", labels: { color: resolved("--muted"), boxWidth: 14, boxHeight: 1 } },
    tooltip: { callbacks: { label } },
    onClick: (_, [point]) => {
      isJumping = Boolean(point);
      if (point) markRow("steps", steps.indexOf(requests[point.index]), STEPS_AT_FIRST);
    },
  });
}

function showSteps(steps) {
  const isOneDay = dayOf(steps[0].time) === dayOf(steps.at(-1).time);
  const when = ({ time }) => `${isOneDay ? "" : `${shortDay(dayOf(time))}, `}${clockOf(time)}${time.slice(16, 19)}`;
  const ofRequest = (title, field, cell, more) => ({
    title, value: (step) => step[field], cell: (step) => step.kind === "request" && cell(step), number: true, ...more,
  });
  const columns = [
    { title: "Time", value: (step) => step.time, cell: (step) => lookOf(step) !== "minor" && h("time.muted", when(step)), narrow: true },
    { title: "Step", value: (step) => step.model ?? step.tool ?? step.role, cell: describe },
    ["kind", "subagent", "failed"].map((field) => nameColumn(field, { cell: null })),
    ofRequest("Prompt", "prompt", (step) => countFigure(step.prompt, shortCount), { optional: true }),
    ofRequest("Output", "output", (step) => countFigure(step.output, shortCount), { optional: true }),
    costColumns({ cell: (step) => step.kind === "request" && costFigure(step) }),
    ofRequest("So far", "running_cost_usd", (step) => h("span.muted", dollarFigure(step.running_cost_usd)), { optional: true }),
  ];
  byId("session-plot").hidden = false;
  plotRequests(steps, when);
  fill(byId("session-steps"), table("steps", columns, steps, { usual: STEPS_AT_FIRST, lookOf }));
  if (isJumping) dialog.querySelector(".marked").scrollIntoView({ block: "center" });
  isJumping = false;
}

function showInstead(...content) {
  byId("session-plot").hidden = true;
  fill(byId("session-steps"), ...content);
}

function showHeading(rows) {
  const [{ source, session }, sum, title] = [rows[0], sumOf(rows), titleOfRows(rows)];
  fill(byId("session-title"), h("bdi", title || placeOf(rows)), title && h("bdi.detail", placeOf(rows)));
  fill(byId("session-id"), `${nameOf("source", source)} ${nameOf("session", session)}`);
  fill(
    byId("session-facts"),
    fact("Cost", costFigure(sum)),
    fact("Tokens", countFigure(sum.total, shortCount)),
    fact("Requests", countFigure(sum.events)),
    fact("Length", duration(secondsOf(rows))),
    fact("Began", datedDay(rows.map((row) => row.day).reduce(earlier))),
    rows[0].person && fact("Person", named("person", costliestName(rows, "person"))),
  );
}

function showUnknown(key) {
  const isLoading = about().loaded_since;
  fill(byId("session-title"), isLoading ? "Session" : "No such session");
  fill(byId("session-id"), plain(key, 200));
  fill(byId("session-facts"));
  const reason = "This page holds no session of that source and id. Search for a part of the id among the sessions.";
  showInstead(isLoading ? lackOf({}, "session") : nothing(reason));
}

function showTimeline(rows) {
  const { source, session } = rows[0];
  const saved = !isServed && part("timelines").find(([from, id]) => from === source && id === session);
  const answer = !about().local ? { rows: [] } : isServed ? answerTo("timeline", { source, session }) : { rows: saved ? unpack(saved[2]) : [] };
  if (answer.rows?.length) return showSteps(answer.rows);
  const reason = isServed || !about().local ? "Single requests are kept only in each machine's own ledger." : "A saved page holds the timelines of its costliest sessions only.";
  const models = table("session-models", [nameColumn("model"), tokensColumn(), costColumns()], ranked(rows, "model"));
  showInstead(models, answer.rows ? nothing(reason) : lackOf(answer, "timeline"));
}

export function showSession() {
  const key = chosen().get("session");
  if (!key) {
    dialog.close();
    // The button that the browser would go back to is gone, if the page was redrawn meanwhile.
    if (opened?.opener) focusKey(document, opened.opener);
    opened = null;
    return;
  }
  if (opened?.key !== key) {
    opened = { key, opener: takeOpener() };
    startOver("steps");
    dialog.showModal();
    dialog.scrollTop = 0;
  }
  const rows = !about().loaded_since && wholeSession(key);
  if (!rows) return showUnknown(key);
  showHeading(rows);
  showTimeline(rows);
}
