// The range's latest limit windows, and what used them. Filters change what is counted in a window, never where it lies.

import { age, cost, duration, plain, shortCount } from "./format.js";
import { byId, costFigure, fill, h, named, nothing, partsBar, partsOf, segments, swatch } from "./dom.js";
import { addDays, clockOf, dayOf, later, moment } from "./days.js";
import { about, isServed, part, rowsOf } from "./data.js";
import { answerTo, lackOf } from "./answers.js";
import { addUp, groupsOf, ranked, sumOf } from "./sums.js";
import { choice, choose } from "./state.js";
import { OTHER_COLOR, colorsFor } from "./charts.js";
import { firstOf } from "./tables.js";
import { sessionButton } from "./session_links.js";

const USERS = { project: "Project", session: "Session", model: "Model" };
const USERS_NAMED = 3;
const DAYS_SHOWN = 7;

const points = (percent) => `${percent > 0 && percent < 0.05 ? "<0.1" : +percent.toFixed(1)}%`;
const endOf = ({ starts_at: start, resets_at: end, window_minutes: minutes }) => (end ? Date.parse(end) : Date.parse(start) + minutes * 60_000);
// By the reader's clock: a saved page is read long after it was made.
const isOpen = (window) => Date.parse(window.starts_at) <= Date.now() && Date.now() < endOf(window);

function windowName({ person, source, account, limit, window_minutes: minutes }) {
  const length = minutes === 10080 ? "weekly" : minutes % 60 ? duration(minutes * 60) : minutes && `${minutes / 60}-hour`;
  const name = limit?.startsWith(source) ? limit : [source, limit].filter(Boolean).join(" ");
  return plain([person, account === "default" ? name : `${name} (${account})`, length].filter(Boolean).join(" · "), 120);
}

function windowTimes(window) {
  const { starts_at: start, resets_at: end } = window;
  if (!end) return `From ${moment(start)}`;
  if (isOpen(window)) return `Resets ${moment(end)}, in ${duration((endOf(window) - Date.now()) / 1000)}`;
  return `${moment(start)} – ${dayOf(end) === dayOf(start) ? clockOf(end) : moment(end)}`;
}

/** The largest users, each with the part of the bar that it fills. A block's bar is all of its usage. */
function usersOf(view, window, parts, field) {
  const isRead = window.used_percent !== null;
  const whole = sumOf(parts);
  const measured = (sum) => {
    const percent = isRead && addUp(sum.rows, "estimated_percent");
    const share = isRead ? percent / 100 : whole.cost_usd ? Number(sum.cost_usd) / Number(whole.cost_usd) : sum.total / whole.total;
    return { share, text: isRead ? h("data", { value: percent }, points(percent)) : costFigure(sum) };
  };
  const label = (sum) =>
    field === "session" && sum.session ? sessionButton(sum.rows[0], `${windowName(window)} ${window.starts_at}`) : named(field, sum[field]);
  const all = ranked(parts, field).map((sum) => ({ sum, ...measured(sum) })).sort((a, b) => b.share - a.share);
  const [largest, rest] = [all.slice(0, USERS_NAMED), all.slice(USERS_NAMED)];
  const colors = colorsFor(largest.map(({ sum }) => sum[field]), view.extent.names[field] ?? largest.map(({ sum }) => sum[field]));
  const users = largest.map((user, at) => ({ ...user, label: label(user.sum), color: colors[at] }));
  const remainder = (text, more) => users.push({ label: h("span.muted", text), ...more });
  if (rest.length) remainder(`${rest.length} more`, { ...measured(sumOf(rest.flatMap(({ sum }) => sum.rows))), color: OTHER_COLOR });
  if (isRead) {
    const elsewhere = window.elsewhere_percent;
    const filteredOut = window.used_percent - elsewhere - addUp(parts, "estimated_percent");
    for (const [text, percent] of [["Outside the filters", filteredOut], ["Used elsewhere", elsewhere]]) {
      if (percent >= 0.05) remainder(text, { share: percent / 100, text: points(percent), color: "--series-faint" });
    }
  }
  return users;
}

function windowCard(view, { window, parts }, field) {
  const isRead = window.used_percent !== null;
  const sum = sumOf(parts);
  const users = usersOf(view, window, parts, field);
  const figure = isRead
    ? [h(`span.figure.${window.used_percent >= 90 ? "bad" : ""}`, points(window.used_percent)), `used · ${cost(sum)}`]
    : [h("span.figure", costFigure(sum)), `${shortCount(sum.total)} tokens`];
  const outlook = window.used_percent >= 100 ? "Ran out" : isOpen(window) && "At this pace it runs out";
  const runsOut = window.runs_out_at && outlook && `${outlook} ${moment(window.runs_out_at)}`;
  return h(
    "article.window",
    h(
      "h3",
      h("bdi", windowName(window)),
      !isRead && h("span.tag", { title: "The provider gave no reading, so this block is placed by the times of requests" }, "estimated"),
    ),
    h("p.muted", windowTimes(window)),
    h("p.muted", figure),
    partsBar(users.map(({ share, color }) => [share, color])),
    h("ul", users.map(({ color, label, text }) => h("li", swatch(color), label, h("span.muted", text)))),
    isRead && isOpen(window) && h("p.muted.read", { title: moment(window.read_at) }, `Read ${age(window.read_at)}`),
    runsOut && h("p.warn", runsOut),
  );
}

/** A provider's reading is shown even if no request here had a part in it. */
function windowsIn(view, rows) {
  const isTheirs = (window) => [...view.filters].every(([field, name]) => window[field] === name);
  return groupsOf(rows, (row) => row.window)
    .map(([window, ...parts]) => ({ window, parts: parts.filter(view.matches) }))
    .filter(({ window, parts }) => parts.length || (window.used_percent !== null && isTheirs(window)));
}

/** Those of the range's last days with usage. */
function pastWindows(view, cards) {
  const last = view.rows.length ? view.rows.reduce((day, row) => later(day, row.day), view.since) : view.until;
  const first = later(view.since, addDays(last, 1 - DAYS_SHOWN));
  const isHeld = last >= addDays(part("limits_since"), isServed ? DAYS_SHOWN - 1 : 0);
  if (!isHeld && !isServed) return nothing("A saved page holds the windows of its last weeks only.");
  const answer = isHeld ? { rows: rowsOf("limits") } : answerTo("limits", { until: last });
  if (!answer.rows) return lackOf(answer, "limits");
  const windows = windowsIn(view, answer.rows)
    .filter(({ window }) => !isOpen(window) && dayOf(window.starts_at) <= view.until && dayOf(window.resets_at ?? window.starts_at) >= first)
    .sort((a, b) => endOf(b.window) - endOf(a.window));
  return windows.length ? firstOf("windows", windows, 8, cards) : nothing("None for this usage.");
}

export function showLimits(view) {
  const [body, aside] = partsOf("limits");
  const field = choice("used", USERS);
  segments(byId("users"), USERS, field, (used) => choose({ used }));
  fill(aside, about().local ? "A level is the provider's own reading; who used it is an estimate" : "Providers' readings are kept only in each machine's own ledger");
  if (!rowsOf("limits")) return fill(body, lackOf({}, "limits"));

  const cards = (windows) => h("div.windows", windows.map((one) => windowCard(view, one, field)));
  const open = windowsIn(view, rowsOf("limits"))
    .filter(({ window }) => isOpen(window) && dayOf(window.starts_at) <= view.until)
    .sort((a, b) => (b.window.used_percent ?? -1) - (a.window.used_percent ?? -1));
  fill(body, open.length && [h("h3.group", "Open now"), cards(open)], h("h3.group", "Past windows"), pastWindows(view, cards));
}
