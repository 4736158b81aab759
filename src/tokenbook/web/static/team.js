// When each of a team's machines last pushed. The totals lack what a silent one has used since.

import { age, plural } from "./format.js";
import { fill, h, named, nothing, partsOf, waiting, withCommands } from "./dom.js";
import { moment } from "./days.js";
import { about, isServed, rowsOf } from "./data.js";
import { nameColumn, table } from "./tables.js";

export const quietMachines = () => rowsOf("pushes")?.filter((row) => row.quiet) ?? [];

export function showPushes() {
  const [body, aside] = partsOf("pushes");
  const [rows, quiet] = [rowsOf("pushes"), quietMachines().length];
  fill(aside, quiet ? `${plural(quiet, "machine")} silent for over ${about().quiet_days} days` : rows?.length && "Everyone has pushed lately");
  if (!rows) return fill(body, waiting("Reading the pushes…"));
  if (!rows.length) return fill(body, nothing("Nobody has pushed yet."));

  const who = (row) => [named("person", row.person), row.quiet && h("span.tag.warn", "silent"), h("span.detail.on-phone", named("machine", row.machine))];
  const when = ({ last_seen: seen }) => (isServed ? h("time", { title: moment(seen) }, age(seen)) : moment(seen));
  const columns = [
    nameColumn("person", { cell: who }),
    nameColumn("machine", { optional: true }),
    { title: "Last push", value: (row) => row.last_seen, cell: when, number: true },
  ];
  const step = quiet && h("p.aside", withCommands("The totals lack what a silent machine has used since. Run `tokenbook push` there."));
  fill(body, step, table("pushes", columns, rows, { usual: Math.max(15, quiet) }));
}
