// The tools that agents called, and how often they failed.

import { nameOf, percent, plural } from "./format.js";
import { byId, countFigure, fill, h, meter, nothing } from "./dom.js";
import { about, rowsOf } from "./data.js";
import { addUp, groupBy } from "./sums.js";
import { countColumn, firstOf, table } from "./tables.js";

export function showTools(view) {
  const [body, aside] = [".body", ".aside"].map((part) => byId("tools").querySelector(part));
  const rows = rowsOf("tools")?.filter((row) => view.inRange(row) && view.matches(row));
  fill(aside, rows?.length && plural(addUp(rows, "calls"), "call"));
  if (!about().local) return fill(body, nothing("Tool calls are kept only in each machine's own ledger."));
  if (!rows) return fill(body, nothing("Counting tool calls…"));
  if (!rows.length) return fill(body, nothing("No tool calls were logged for this usage."));

  const tools = [...groupBy(rows, (row) => row.tool.toLowerCase()).values()].map((own) => ({
    name: nameOf("tool", commonestSpelling(own)),
    ...Object.fromEntries(["calls", "errors", "unknown"].map((field) => [field, addUp(own, field)])),
  }));
  tools.sort((a, b) => b.calls - a.calls);
  const failed = ({ calls, errors, unknown }) =>
    h("span.muted", countFigure(errors, () => percent(errors, calls - unknown)));
  const columns = [
    { title: "Tool", cell: ({ name, calls }) => [h("bdi", { title: name }, name), meter(calls / tools[0].calls)] },
    countColumn("Calls", "calls"),
    { title: "Failed", cell: failed, width: 64, number: true },
  ];
  firstOf(body, tools, 8, (first) => table(columns, first));
}

function commonestSpelling(rows) {
  const spellings = [...groupBy(rows, (row) => row.tool)].map(([name, own]) => [name, addUp(own, "calls")]);
  return spellings.sort((a, b) => b[1] - a[1])[0][0];
}
