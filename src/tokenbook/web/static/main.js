// Draws the page, and again whenever the URL, the data or the theme changes.

import { someNames } from "./format.js";
import { byId, fill } from "./dom.js";
import { datedDay, moment } from "./days.js";
import { about, follow, isServed, trouble } from "./data.js";
import { currentView } from "./state.js";
import { showTheme } from "./theme.js";
import { showControls } from "./controls.js";
import { fetchTitles } from "./titles.js";
import { failureNotice, showNotices } from "./notices.js";
import { showSession } from "./timeline.js";
import { showTab } from "./tabs.js";

const CLOCK_MS = 60_000;

let isPressed = false;
let isDue = false;

/** What the command's own options left out of the page. */
function showScope() {
  const { since, until, filters, demo, redacted } = about();
  const facts = [
    demo && "Made-up data",
    redacted && "Names redacted",
    (since || until) && [since && `From ${datedDay(since)}`, until && `${since ? "to" : "Up to"} ${datedDay(until)}`].filter(Boolean).join(" "),
    ...Object.entries(filters).map(([field, names]) => `Only ${field} ${someNames(field, names) || "(no match)"}`),
  ];
  fill(byId("scope"), facts.filter(Boolean).join(" · "));
}

function showStatus() {
  const [text, look] = !isServed ? [`Saved ${moment(about().saved)}`, ""] : trouble() ? [trouble(), "bad"] : ["Live", "live"];
  fill(byId("status"), text);
  byId("status").className = look;
}

function render() {
  isDue = false;
  showTheme();
  showStatus();
  if (!about()) return fill(byId("notices"), failureNotice());
  const view = currentView();
  showScope();
  showControls(view);
  showNotices(view);
  showTab(view);
  showSession();
  fetchTitles();
  document.querySelector("main").ariaBusy = !view.isWhole;
}

/** Not while a button is held down: it could be replaced, and its click lost. */
function renderSoon() {
  isDue = true;
  document.querySelector("main").ariaBusy = true;
  setTimeout(() => isDue && !isPressed && render());
}

function release() {
  isPressed = false;
  if (isDue) renderSoon();
}

// A list that opens, like a menu, keeps the release to itself.
addEventListener("pointerdown", ({ button, target }) => (isPressed = button === 0 && !target.closest("select, input")), true);
addEventListener("keydown", ({ key, target }) => (isPressed = key === " " && target.matches("button")), true);
for (const end of ["pointerup", "pointercancel", "keyup", "contextmenu", "blur"]) addEventListener(end, release);
for (const change of ["hashchange", "redraw"]) addEventListener(change, renderSoon);
setInterval(renderSoon, CLOCK_MS); // Windows close and readings age.
render();
if (isServed) follow();
