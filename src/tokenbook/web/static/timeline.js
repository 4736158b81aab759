// One whole session, in a dialog: its sums, where its cost built up, and each step.

import { count, dollars, duration, nameOf, plain, plural, roughDollars, shortCount } from "./format.js";
import { byId, costFigure, countFigure, fact, fill, h, nothing } from "./dom.js";
import { clockOf, datedDay, dayOf, earlier, shortDay } from "./days.js";
import { about, rowsOf, stepsOf } from "./data.js";
import { costliestName, ranked, sumOf } from "./sums.js";
import { choose, chosen } from "./state.js";
import { dollarTick, draw, labelAxis, resolved, valueAxis } from "./charts.js";
import { costColumn, firstOf, startOver, table, tokensColumn } from "./tables.js";
import { lasted } from "./rankings.js";

const dialog = byId("session");
let shown = null; // {key, total, steps}: the steps are asked for again only when the session has grown.

byId("session-close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => shown && !dialog.open && choose({ session: null }));
dialog.addEventListener("click", ({ target, clientX: x, clientY: y }) => {
  const { left, right, top, bottom } = dialog.getBoundingClientRect();
  if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
});

const lookOf = (step) => (step.kind === "request" ? "" : step.role === "user" ? "prompt" : "minor");

function describe(step) {
  const subagentTag = step.subagent && h("span.tag", { title: plain(step.subagent) }, "subagent");
  if (step.kind === "request") {
    const rebuilt = step.cache_rebuilt && h("span.tag.warn", { title: "A large cache write after a pause" }, "cache rebuilt");
    return [h("bdi", nameOf("model", step.model)), subagentTag, rebuilt];
  }
  if (step.kind === "message") return [step.role === "user" ? "Prompt" : "↳ Reply", `, ${plural(step.length, "character")}`, subagentTag];
  const seconds = step.duration_seconds;
  const took = seconds !== null && `, ${seconds < 10 ? `${seconds.toFixed(1)}s` : duration(seconds)}`;
  return ["↳ ", h("bdi", nameOf("tool", step.tool)), took, step.failed && h("span.tag.warn", "failed")];
}

function plotRequests(requests, when) {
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
  });
}

function showSteps(steps) {
  const isOneDay = dayOf(steps[0].time) === dayOf(steps.at(-1).time);
  const when = ({ time }) => `${isOneDay ? "" : `${shortDay(dayOf(time))}, `}${clockOf(time)}${time.slice(16, 19)}`;
  const ofRequest = (title, cell, more) => ({ title, cell: (step) => step.kind === "request" && cell(step), width: 80, number: true, ...more });
  const columns = [
    { title: "Time", cell: (step) => lookOf(step) !== "minor" && h("time.muted", when(step)), width: isOneDay ? 68 : 122 },
    { title: "Step", cell: describe },
    ofRequest("Prompt", (step) => countFigure(step.prompt, shortCount), { optional: true }),
    ofRequest("Output", (step) => countFigure(step.output, shortCount), { optional: true }),
    ofRequest("Cost", (step) => costFigure(step), { width: 72 }),
    ofRequest("So far", (step) => h("span.muted", costFigure({ cost_usd: step.running_cost_usd })), { width: 88, optional: true }),
  ];
  byId("session-plot").hidden = false;
  plotRequests(steps.filter((step) => step.kind === "request"), when);
  firstOf(byId("session-steps"), steps, 150, (first) => table(columns, first, lookOf));
}

function showModelsInstead(rows, reason) {
  const columns = [{ title: "Model", cell: ({ model }) => h("bdi", nameOf("model", model)) }, tokensColumn, costColumn];
  byId("session-plot").hidden = true;
  fill(byId("session-steps"), table(columns, ranked(rows, "model")), nothing(reason));
}

function showHeading(rows, sum) {
  const branch = costliestName(rows, "branch");
  const { source, session } = rows[0];
  fill(byId("session-title"), nameOf("project", costliestName(rows, "project")), branch && h("span.muted", ` · ${nameOf("branch", branch)}`));
  fill(byId("session-id"), `${nameOf("source", source)} ${nameOf("session", session)}`);
  fill(
    byId("session-facts"),
    fact("Cost", costFigure(sum)),
    fact("Tokens", countFigure(sum.total, shortCount)),
    fact("Requests", countFigure(sum.events)),
    fact("Length", lasted(rows)),
    fact("Began", datedDay(rows.map((row) => row.day).reduce(earlier))),
  );
}

export async function showSession() {
  const key = chosen().get("session");
  const rows = key ? rowsOf("usage").filter((row) => row.session && `${row.source}/${row.session}` === key) : [];
  if (!rows.length || about().loaded_since) {
    shown = null;
    return dialog.close();
  }
  const sum = sumOf(rows);
  showHeading(rows, sum);
  if (!dialog.open) dialog.showModal();
  if (shown?.key !== key) {
    startOver(byId("session-steps"));
    showModelsInstead(rows, "Reading the timeline…");
  }
  if (shown?.key !== key || shown.total !== sum.total) {
    shown = { key, total: sum.total, steps: about().local ? stepsOf(rows[0].source, rows[0].session) : Promise.resolve([]) };
  }
  const asked = shown;
  const steps = await asked.steps.catch((error) => error);
  if (asked !== shown) return;
  if (steps instanceof Error) showModelsInstead(rows, `The timeline could not be read. ${plain(steps.message)}`);
  else if (steps?.length) showSteps(steps);
  else showModelsInstead(rows, steps ? "Single requests are kept only in each machine's own ledger." : "A saved page holds the timelines of its costliest sessions only.");
}
