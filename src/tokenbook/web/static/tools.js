// The tools that agents called, and how often they failed.

import { count, percent, plural, ratio } from "./format.js";
import { countFigure, fill, h, meter, named, nothing, partsOf, waiting } from "./dom.js";
import { part, rowsOf } from "./data.js";
import { addUp, groupsOf } from "./sums.js";
import { countColumn, nameColumn, table } from "./tables.js";

export function showTools(view) {
  const [body, aside] = partsOf("tools");
  // A server that has just started sends the latest days first.
  const rows = view.since >= (part("tools_since") ?? "") && rowsOf("tools")?.filter((row) => view.inRange(row) && view.matches(row));
  fill(aside, rows?.length && plural(addUp(rows, "calls"), "call"));
  if (!rows) return fill(body, waiting("Counting tool calls…"));
  if (!rows.length) return fill(body, nothing("No tool calls were logged for this usage."));

  // Names that differ only in case are one tool, under its commonest spelling.
  const tools = countsBy(countsBy(rows, (row) => row.tool), (sum) => sum.tool.toLowerCase());
  const failed = ({ calls, errors, unknown }) => h(errors ? "span" : "span.muted", countFigure(errors, calls > unknown ? count : () => "-"));
  const columns = [
    nameColumn("tool", { cell: ({ tool, calls }) => [named("tool", tool), meter(calls / tools[0].calls)] }),
    countColumn("Calls", "calls"),
    countColumn("Failed", "errors", { cell: failed }),
    {
      title: "Failure rate",
      value: ({ calls, errors, unknown }) => ratio(errors, calls - unknown),
      cell: ({ calls, errors, unknown }) => h("span.muted", percent(errors, calls - unknown)),
      number: true,
    },
  ];
  fill(body, table("tools", columns, tools, { usual: 15 }));
}

/** Most calls first, each under the name of its first row. */
function countsBy(rows, keyOf) {
  const sumUp = (own) => ({ tool: own[0].tool, calls: addUp(own, "calls"), errors: addUp(own, "errors"), unknown: addUp(own, "unknown") });
  return groupsOf(rows, keyOf).map(sumUp).sort((a, b) => b.calls - a.calls);
}
