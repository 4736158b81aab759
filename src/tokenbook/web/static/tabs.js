// The page's tabs. Only the open one is drawn.

import { button, byId, fill, h } from "./dom.js";
import { about, rowsOf } from "./data.js";
import { choice, choose, chosen } from "./state.js";
import { dateProblem } from "./dates.js";
import { showSummary } from "./summary.js";
import { showSpend } from "./spend.js";
import { showCalendar } from "./calendar.js";
import { showCache } from "./cache.js";
import { showRankings } from "./rankings.js";
import { showSessions } from "./sessions.js";
import { showLimits } from "./limits.js";
import { showTools } from "./tools.js";
import { showAdvice } from "./advice.js";
import { showBudgets, showPlans } from "./budgets.js";
import { callsIn, showCalls } from "./calls.js";
import { quietMachines, showPushes } from "./team.js";
import { showEmpty } from "./empty.js";

const isLocal = () => about().local;

/** `needs` is "usage" in the range, a "range", or neither. */
const TABS = {
  overview: { label: "Overview", needs: "usage", panels: [showSummary, showSpend, showRankings, showCalendar, showCache] },
  sessions: { label: "Sessions", needs: "usage", panels: [showSessions] },
  limits: { label: "Limits", needs: "range", panels: [showLimits] },
  tools: { label: "Tools", needs: "usage", panels: [showTools], isOffered: isLocal },
  advice: { label: "Advice", needs: "usage", panels: [showAdvice], isOffered: isLocal },
  budgets: { label: "Budgets", panels: [showBudgets, showPlans] },
  calls: { label: "Calls", needs: "range", panels: [showCalls], isOffered: () => rowsOf("calls").length },
  team: { label: "Team", panels: [showPushes], isOffered: () => !isLocal(), alerts: () => quietMachines().length },
};

let shownTab = null;

function showTabButtons(offered, open) {
  const buttons = Object.entries(offered).map(([key, { label, alerts }]) => {
    const made = button("", key, () => choose({ tab: key }), label, alerts?.() && h("span.tag.warn", `${alerts()}`));
    made.setAttribute("aria-current", key === open);
    return made;
  });
  fill(byId("tabs"), buttons);
}

export function showTab(view) {
  const offered = Object.fromEntries(Object.entries(TABS).filter(([, { isOffered }]) => !isOffered || isOffered()));
  // Calls that all failed have no usage, and must still be seen.
  const onlyCalls = !chosen().has("tab") && view.isWhole && !view.rows.length && callsIn(view).parts.length;
  const open = onlyCalls ? "calls" : choice("tab", offered);
  const { needs, panels } = TABS[open];
  const isEmpty = needs && (dateProblem() || !view.isWhole || (needs === "usage" && !view.rows.length));
  showTabButtons(offered, open);
  byId("controls").hidden = !needs || (!view.extent.first && !location.hash);
  byId("empty").hidden = !isEmpty;
  for (const key in TABS) byId(`tab-${key}`).hidden = isEmpty || key !== open;
  for (const show of isEmpty ? [showEmpty] : panels) show(view);
  if (shownTab && shownTab !== open) scrollTo(0, 0);
  if (shownTab !== open) byId("tabs").scrollLeft = byId("tabs").querySelector("[aria-current=true]").offsetLeft - innerWidth / 2;
  shownTab = open;
}
