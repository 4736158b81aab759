// The four kinds of token, and what reading from the cache saved.

import { dollars, percent } from "./format.js";
import { byId, fill, h, partsBar, swatch } from "./dom.js";
import { addUp } from "./sums.js";
import { table, tokensColumn } from "./tables.js";

const BUCKETS = { cache_read: "Cache read", cache_write: "Cache write", input: "Uncached input", output: "Output" };

export function showCache({ rows, sum }) {
  const buckets = Object.entries(BUCKETS).map(([field, label], at) => ({
    label,
    total: addUp(rows, field),
    color: `--series-${at}`,
  }));
  const columns = [
    { title: "Kind", cell: ({ color, label }) => [swatch(color), label] },
    tokensColumn,
    { title: "Share", cell: ({ total }) => h("span.muted", percent(total, sum.total)), width: 68, number: true },
  ];
  const savings = addUp(rows, "cache_savings_usd", 0n);
  fill(
    byId("cache").querySelector(".body"),
    partsBar(buckets.map(({ total, color }) => [total / sum.total, color])),
    table(columns, buckets),
    savings > 0n && h("p.aside.more", `Reading from the cache saved ${dollars(savings)}.`),
  );
}
