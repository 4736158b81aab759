// The four kinds of token, and what reading from the cache saved.

import { dollarFigure, fill, partsBar, partsOf, swatch } from "./dom.js";
import { addUp } from "./sums.js";
import { shareColumn, table, tokensColumn } from "./tables.js";

const BUCKETS = { cache_read: "Cache read", cache_write: "Cache write", input: "Uncached input", output: "Output" };

export function showCache({ rows, sum }) {
  const buckets = Object.entries(BUCKETS).map(([field, label], at) => ({
    label,
    total: addUp(rows, field),
    color: `--series-${at}`,
  }));
  const columns = [
    { title: "Kind", value: ({ label }) => label, cell: ({ color, label }) => [swatch(color), label] },
    tokensColumn(),
    shareColumn(({ total }) => total, sum.total),
  ];
  const savings = addUp(rows, "cache_savings_usd", 0n);
  const [body, aside] = partsOf("cache");
  fill(body, partsBar(buckets.map(({ total, color }) => [total / sum.total, color])), table("tokens", columns, buckets));
  fill(aside, savings > 0n && ["The cache saved ", dollarFigure(savings)]);
}
