// Names and numbers as text, in the manner of the command's tables. Money is a BigInt of picodollars.

const DOLLAR = 10n ** 12n;
const CENT = DOLLAR / 100n;
const MOST_NAMED = 5;
const UNNAMED = { machine: "(this one)", branch: "(none)", client: "(none)", team: "(none)", label: "(none)" };

const whole = new Intl.NumberFormat("en-US");
const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const shortCount = (number) => compact.format(number);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const plurals = (field) => ({ branch: "branches", person: "people" })[field] ?? `${field}s`;
export const inOrder = new Intl.Collator("en", { numeric: true }).compare;
export const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** For drawing only: a float is not exact. */
export const roughDollars = (amount) => Number(amount) / 1e12;

export function parseDollars(text) {
  if (text === "0") return 0n;
  const [units, fraction = ""] = text.split(".");
  return BigInt(units + fraction.padEnd(12, "0"));
}

export function exactDollars(amount) {
  if (amount < 0n) return `-${exactDollars(-amount)}`;
  return `${amount / DOLLAR}.${String(amount % DOLLAR).padStart(12, "0")}`.replace(/\.?0*$/, "");
}

export function dollars(amount) {
  if (amount < 0n) return `-${dollars(-amount)}`;
  const cents = (amount + CENT / 2n) / CENT;
  return amount && !cents ? "<$0.01" : `$${count(cents / 100n)}.${String(cents % 100n).padStart(2, "0")}`;
}

/** No price is not $0: `-` when nothing in the sum has a price, and `~` when a part has none. */
export function cost(sum) {
  if (!sum.unpriced_events) return dollars(sum.cost_usd);
  return sum.unpriced_events === sum.events ? "-" : `~${dollars(sum.cost_usd)}`;
}

/** As a table sorts and saves it. */
export const ratio = (part, all) => (all ? +(Number(part) / Number(all)).toFixed(6) : null);

export function percent(part, all) {
  if (!all) return "-";
  const share = Number(part) / Number(all);
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

export function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (!hours) return minutes ? `${minutes}m` : `${Math.floor(seconds)}s`;
  if (hours < 48) return `${hours}h ${String(minutes % 60).padStart(2, "0")}m`;
  return `${Math.floor(hours / 24)}d ${hours % 24}h`;
}

export function age(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** Without control characters and direction marks, and of bounded length: a log can hold anything.
    It is cut in the middle, since like names tend to differ at one end. */
export function plain(text, longest = 2000) {
  const clean = text.replace(/\s/g, (space) => (space === "\ufeff" ? "" : " ")).replace(/\p{C}/gu, "");
  return clean.length > longest ? `${clean.slice(0, longest / 2)}…${clean.slice(1 - longest / 2)}` : clean;
}

export const nameOf = (dimension, name, longest = 200) => plain(name, longest) || UNNAMED[dimension] || "(unknown)";

export function someNames(field, names) {
  const more = names.length - MOST_NAMED;
  return names.slice(0, MOST_NAMED).map((name) => nameOf(field, name)).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
