// The costliest projects, models, branches and so on.

import { capital, plurals } from "./format.js";
import { button, byId, fill, h, meter, named, partsOf } from "./dom.js";
import { ranked } from "./sums.js";
import { toggleFilter } from "./state.js";
import { costColumns, countColumn, nameColumn, shareColumn, table, tokensColumn } from "./tables.js";
import { measureOf, metricOf } from "./measures.js";

const FEWEST_NAMES = { person: 1, team: 2, project: 0, model: 0, branch: 0, client: 2, account: 2 }; // For its card to show.

for (const id of Object.keys(FEWEST_NAMES).map(plurals)) {
  const header = h("header", h("h2", { id: `${id}-title` }, capital(id)));
  byId("calendar").before(h("section.card.half", { id, "aria-labelledby": `${id}-title` }, header, h("div.body")));
}

/** By `field`; `within` tells like names apart. A click filters the page. */
function showRanking(view, field, within) {
  const [measure, isCost, fields] = [measureOf(view), metricOf(view) === "cost", [field, within].filter(Boolean)];
  const sums = ranked(view.rows, ...fields).sort(measure.order);
  const cell = (sum) => {
    const names = Object.fromEntries(fields.map((one) => [one, sum[one]]));
    const label = [named(field, sum[field]), within && h("span.muted", " · ", named(within, sum[within]))];
    return [button("", JSON.stringify(names), () => toggleFilter(names), label), meter(measure.size(sum) / measure.size(sums[0]))];
  };
  const columns = [
    nameColumn(field, { cell }),
    within && nameColumn(within, { cell: null }),
    countColumn("Requests", "events", { cell: null }),
    tokensColumn(isCost && { cell: null }),
    costColumns(!isCost && { cell: null }),
    shareColumn((sum) => (measure.text(sum) === "-" ? null : measure.size(sum)), measure.size(view.sum)),
  ];
  fill(partsOf(plurals(field))[0], table(plurals(field), columns, sums, { usual: 5 }));
}

export function showRankings(view) {
  for (const [field, fewest] of Object.entries(FEWEST_NAMES)) {
    const hidden = (byId(plurals(field)).hidden = view.extent.names[field].length < fewest);
    if (!hidden) showRanking(view, field, field === "branch" && "project");
  }
}
