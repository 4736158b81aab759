// When each of a team's machines last pushed. The totals lack what a silent one has used since.

import { age, plural } from "./format.js";
import { fill, h, nothing, partsOf } from "./dom.js";
import { moment } from "./days.js";
import { about, isServed, rowsOf } from "./data.js";
import { nameColumn, table } from "./tables.js";

export const quietMachines = () => rowsOf("pushes")?.filter((row) => row.quiet) ?? [];

export function showPushes() {
  const [body, aside] = partsOf("pushes");
  const [rows, quiet] = [rowsOf("pushes") ?? [], quietMachines().length];
  fill(aside, quiet ? `${plural(quiet, "machine")} silent for over ${about().quiet_days} days` : rows.length && "Everyone has pushed lately");
  const seen = (row) => [row.quiet && h("span.tag.warn", "silent"), " ", isServed ? h("time", { title: moment(row.last_seen) }, age(row.last_seen)) : moment(row.last_seen)];
  const columns = [nameColumn("person"), nameColumn("machine"), { title: "Last push", value: (row) => row.last_seen, cell: seen, number: true }];
  const step = quiet && h("p.aside", "The totals lack what a silent machine has used since. Run ", h("code", "tokenbook push"), " there.");
  fill(body, rows.length ? table("pushes", columns, rows, { usual: Math.max(15, quiet) }) : nothing("Nobody has pushed yet."), step);
}
