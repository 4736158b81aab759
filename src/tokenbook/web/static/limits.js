// The range's latest limit windows, and what used them. Filters change what is counted in a window, never where it lies.

import { cost, duration, nameOf, plain, shortCount } from "./format.js";
import { button, byId, costFigure, fill, h, nothing, partsBar, segments, swatch } from "./dom.js";
import { addDays, clockOf, dayOf, later, shortDay } from "./days.js";
import { about, isServed, rowsOf, windowsUpTo } from "./data.js";
import { addUp, costliestName, groupBy, ranked, sumOf } from "./sums.js";
import { choice, choose } from "./state.js";
import { OTHER_COLOR, colorsFor } from "./charts.js";
import { firstOf } from "./tables.js";

const USERS = { project: "Project", session: "Session", model: "Model" };
const USERS_NAMED = 3;
const DAYS_SHOWN = 7;

let latestView = null;

const points = (percent) => `${percent > 0 && percent < 0.05 ? "<0.1" : +percent.toFixed(1)}%`;
const moment = (time) => `${shortDay(dayOf(time))}, ${clockOf(time)}`;

function windowName({ source, limit, window_minutes: minutes }) {
  const length = minutes === 10080 ? "weekly" : minutes % 60 ? duration(minutes * 60) : minutes && `${minutes / 60}-hour`;
  const name = limit?.startsWith(source) ? limit : [source, limit].filter(Boolean).join(" ");
  return [plain(name, 80), length].filter(Boolean).join(" · ");
}

function windowTimes({ starts_at: start, resets_at: end, active }) {
  if (!end) return `From ${moment(start)}`;
  const times = `${moment(start)} – ${dayOf(end) === dayOf(start) ? clockOf(end) : moment(end)}`;
  const left = (Date.parse(end) - Date.now()) / 1000;
  return isServed && active && left > 0 ? `${times} · ${duration(left)} left` : times;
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
  const label = (sum) => {
    if (field !== "session" || !sum.session) return h("bdi.clipped", nameOf(field, sum[field]));
    const key = `${window.source}/${sum.session}`;
    const names = [nameOf("project", costliestName(sum.rows, "project")), h("span.muted", ` · ${plain(sum.session, 14)}`)];
    return button("clipped", `${window.window}/${key}`, () => choose({ session: key }), names);
  };
  const all = ranked(parts, field).map((sum) => ({ sum, ...measured(sum) })).sort((a, b) => b.share - a.share);
  const [largest, rest] = [all.slice(0, USERS_NAMED), all.slice(USERS_NAMED)];
  const colors = colorsFor(largest.map(({ sum }) => sum[field]), view.extent.names[field] ?? largest.map(({ sum }) => sum[field]));
  const users = largest.map((user, at) => ({ ...user, label: label(user.sum), color: colors[at] }));
  const remainder = (text, more) => users.push({ label: h("span.clipped.muted", text), ...more });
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
  const runsOut = window.runs_out_at && `${window.used_percent >= 100 ? "Ran out" : "At this pace it runs out"} ${moment(window.runs_out_at)}`;
  return h(
    "article.window",
    h(
      "h3",
      h("bdi.clipped", windowName(window)),
      !isRead && h("span.tag", { title: "The provider gave no reading, so this block is placed by the times of requests" }, "estimated"),
      window.active && h("span.tag.now", "now"),
    ),
    h("p.muted", windowTimes(window)),
    h("p.muted", figure),
    partsBar(users.map(({ share, color }) => [share, color])),
    h("ul", users.map(({ color, label, text }) => h("li", swatch(color), label, h("span.muted", text)))),
    runsOut && h("p.warn", runsOut),
  );
}

export async function showLimits(view) {
  latestView = view;
  const body = byId("limits").querySelector(".body");
  const field = choice("used", USERS);
  segments(byId("users"), USERS, field, (used) => choose({ used }));
  if (!rowsOf("limits")) return fill(body, nothing("Reading the limits…"));

  const last = view.rows.reduce((day, row) => later(day, row.day), view.since);
  const first = later(view.since, addDays(last, 1 - DAYS_SHOWN));
  const rows = await windowsUpTo(last).catch((error) => error);
  if (view !== latestView) return;
  if (rows instanceof Error) return fill(body, nothing(`The limits could not be read. ${plain(rows.message)}`));
  if (!rows) return fill(body, nothing("A saved page holds the windows of its last weeks only."));

  const windows = [...groupBy(rows, (row) => row.window).values()]
    .map(([window, ...parts]) => ({ window, parts: parts.filter(view.matches) }))
    .filter(({ window }) => dayOf(window.starts_at) <= view.until && dayOf(window.resets_at ?? window.starts_at) >= first)
    .filter(({ window, parts }) => parts.length || (window.used_percent !== null && !view.filters.size));
  const endOf = ({ window }) => Date.parse(window.resets_at ?? window.starts_at);
  windows.sort((a, b) => b.window.active - a.window.active || endOf(b) - endOf(a));
  if (!windows.length) return fill(body, nothing("None for this usage."));
  const note = about().local ? "A limit's level is the provider's own reading; who used it is an estimate." : "Providers' readings are kept only in each machine's own ledger.";
  fill(byId("limits").querySelector(".aside"), (!about().local || windows.some(({ window }) => window.used_percent !== null)) && note);
  firstOf(body, windows, 4, (shown) => h("div.windows", shown.map((one) => windowCard(view, one, field))));
}
