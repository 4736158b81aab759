// Draws the page, and again whenever the URL, the data or the theme changes.

import { plain } from "./format.js";
import { byId, fill, h } from "./dom.js";
import { clockOf, datedDay, dayOf } from "./days.js";
import { about, failure, follow, isServed } from "./data.js";
import { choose, chosen, currentView } from "./state.js";
import { showControls } from "./controls.js";
import { showEmpty, showNotices, showSummary, some } from "./summary.js";
import { showSpend } from "./spend.js";
import { showCalendar } from "./calendar.js";
import { showCache } from "./cache.js";
import { showRankings, showSessions } from "./rankings.js";
import { showLimits } from "./limits.js";
import { showTools } from "./tools.js";
import { callsIn, showCalls } from "./calls.js";
import { showSession } from "./timeline.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let drawing = 0;

/** What the command's own options left out of the page. */
function showScope() {
  const { since, until, filters, demo, redacted } = about();
  const facts = [
    demo && "Made-up data",
    redacted && "Names redacted",
    (since || until) && [since && `From ${datedDay(since)}`, until && `${since ? "to" : "Up to"} ${datedDay(until)}`].filter(Boolean).join(" "),
    ...Object.entries(filters).map(([field, names]) => `Only ${field} ${some(field, names) || "(no match)"}`),
  ];
  fill(byId("scope"), facts.filter(Boolean).join(" · "));
}

function showStatus(text, look = "") {
  const status = byId("status");
  if (status.textContent !== text) Object.assign(status, { textContent: text, className: look });
}

/** What is on the first screen is painted before the rest is worked out. */
function render() {
  if (!about()) return fill(byId("notices"), h("div.notice", plain(failure())));
  const main = document.querySelector("main");
  main.ariaBusy = "true";
  document.documentElement.dataset.theme = chosen().get("theme") ?? "";
  const view = currentView();
  const hasUsage = view.isWhole && view.rows.length > 0;
  // Calls that all failed have no usage, and must still be seen.
  const onlyCalls = view.isWhole && !hasUsage && callsIn(view).parts.length > 0;
  byId("controls").hidden = !view.extent.first && !onlyCalls && !location.hash;
  byId("empty").hidden = hasUsage || onlyCalls;
  byId("panels").hidden = !hasUsage && !onlyCalls;
  for (const panel of byId("panels").children) panel.hidden = !hasUsage && panel.id !== "calls";
  showScope();
  showControls(view);
  showNotices(view);
  for (const show of hasUsage ? [showSummary, showSpend, showCalendar, showCache] : [showEmpty]) show(view);

  const own = ++drawing;
  const rest = async () => {
    if (own !== drawing) return;
    const panels = hasUsage ? [showLimits, showRankings, showSessions, showTools] : [];
    await Promise.all([...panels, showCalls, showSession].map((show) => show(view)));
    if (own === drawing && view.isWhole) main.ariaBusy = "false";
  };
  if (document.hidden) rest();
  else requestAnimationFrame(() => setTimeout(rest));
}

byId("theme").addEventListener("click", () => {
  const [usual, other] = prefersDark.matches ? ["dark", "light"] : ["light", "dark"];
  choose({ theme: (chosen().get("theme") ?? usual) === usual ? other : null });
});
addEventListener("hashchange", render);
prefersDark.addEventListener("change", render);
render();

if (isServed) {
  follow(render, (connected) => (connected ? showStatus("Live", "live") : showStatus("Stopped: run tokenbook dashboard again", "bad")));
} else {
  showStatus(`Saved ${datedDay(dayOf(about().saved))}, ${clockOf(about().saved)}`);
}
