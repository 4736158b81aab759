// Adding up rows that Python has priced and labelled.

/** Chromium's Map.groupBy takes over twice as long. */
export function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    const group = groups.get(key);
    if (group) group.push(row);
    else groups.set(key, [row]);
  }
  return groups;
}

export const groupsOf = (rows, keyOf) => [...groupBy(rows, keyOf).values()];

export const addUp = (rows, field, zero = 0) => rows.reduce((sum, row) => sum + row[field], zero);

/** What every list is ranked by and shows. */
export function sumOf(rows) {
  const sum = { rows, events: 0, total: 0, unpriced_events: 0, cost_usd: 0n };
  for (const row of rows) {
    sum.events += row.events;
    sum.total += row.total;
    sum.unpriced_events += row.unpriced_events;
    sum.cost_usd += row.cost_usd;
  }
  return sum;
}

export const lastMoment = (rows) => rows.reduce((last, row) => Math.max(last, row.last), -Infinity);
export const secondsOf = (rows) => (lastMoment(rows) - rows.reduce((first, row) => Math.min(first, row.first), Infinity)) / 1000;

export const byCost = (a, b) => (a.cost_usd === b.cost_usd ? b.total - a.total : a.cost_usd < b.cost_usd ? 1 : -1);
export const byTokens = (a, b) => b.total - a.total;

/** A sum for each combination of `fields`, which it also holds. Costliest first. */
export function ranked(rows, ...fields) {
  const groups = fields.reduce(
    (wider, field) => wider.flatMap((group) => groupsOf(group, (row) => row[field])),
    [rows],
  );
  const sums = groups.map((group) => {
    const sum = sumOf(group);
    for (const field of fields) sum[field] = group[0][field];
    return sum;
  });
  return sums.sort(byCost);
}

export const costliestName = (rows, field) => ranked(rows, field)[0][field];

/** A function of the table `rows` that is worked out once for each such table. */
export function perTable(work) {
  const known = new WeakMap();
  return (rows) => known.get(rows) ?? known.set(rows, work(rows)).get(rows);
}
