// The tools that agents called, and how often they failed.

import { percent, plural } from "./format.js";
import { byId, countFigure, fill, h, meter, named, nothing } from "./dom.js";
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

  // Names that differ only in case are one tool, under its commonest spelling.
  const tools = countsBy(countsBy(rows, (row) => row.tool), (sum) => sum.tool.toLowerCase());
  const failed = ({ calls, errors, unknown }) =>
    h("span.muted", countFigure(errors, () => percent(errors, calls - unknown)));
  const columns = [
    { title: "Tool", cell: ({ tool, calls }) => [named("tool", tool), meter(calls / tools[0].calls)] },
    countColumn("Calls", "calls"),
    { title: "Failed", cell: failed, width: 64, number: true },
  ];
  firstOf(body, tools, 8, (first) => table(columns, first));
}

/** Most calls first, each under the name of its first row. */
function countsBy(rows, keyOf) {
  const sums = [...groupBy(rows, keyOf).values()].map((own) => {
    const sum = { tool: own[0].tool, calls: 0, errors: 0, unknown: 0 };
    for (const { calls, errors, unknown } of own) {
      sum.calls += calls;
      sum.errors += errors;
      sum.unknown += unknown;
    }
    return sum;
  });
  return sums.sort((a, b) => b.calls - a.calls);
}
