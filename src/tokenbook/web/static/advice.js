// What would have saved most. The server works it out for the range and filters; a saved page holds it for one range.

import { dollars, percent, plain } from "./format.js";
import { button, dollarFigure, fill, h, nothing, partsOf } from "./dom.js";
import { dayRange, earlier, later } from "./days.js";
import { about, isLoaded, isServed, part } from "./data.js";
import { answerTo, lackOf } from "./answers.js";
import { groupsOf } from "./sums.js";
import { NO_FILTERS, choose } from "./state.js";
import { sessionButton } from "./session_links.js";

/** The days of a range that can hold usage. */
const usedDays = ({ since, until }, { first, last }) => [later(since ?? first, first), earlier(until ?? last, last)];

/** An answer whose rows are the findings, the largest first. Null where there can be none. */
export function adviceFor(view) {
  if (!about().local) return null;
  if (!isServed && (view.filters.size || `${usedDays(view, view.extent)}` !== `${usedDays(part("advised"), view.extent)}`)) return null;
  const answer = isLoaded() ? answerTo("advice", view.query) : {};
  const groups = answer.rows && groupsOf(answer.rows, (row) => row.finding);
  return { ...answer, rows: groups?.map(([finding, ...sessions]) => ({ ...finding, sessions })) };
}

function findingCard({ finding, evidence, action, share, saving_usd, sessions }) {
  const listed = sessions.filter(({ session }) => session).map((one) => h("li", sessionButton(one, finding), h("span.muted", dollars(one.saving_usd))));
  return h(
    "article.finding",
    h("div", h("p.figure", dollarFigure(saving_usd)), h("p.aside", `${percent(share, 1)} of the cost`)),
    h("div", h("h3", finding), evidence && h("p.muted", plain(evidence)), h("p.action", action)),
    h("ul", { "aria-label": "Sessions that would have saved most" }, listed),
  );
}

export function showAdvice(view) {
  const [body, aside] = partsOf("advice");
  const answer = adviceFor(view);
  fill(aside, answer?.rows?.length > 1 && "Savings overlap, so do not add them");
  if (!answer) {
    const [since, until] = usedDays(part("advised"), view.extent);
    const show = () => choose({ ...NO_FILTERS, range: null, since, until });
    const held = since <= until && button("link", "advised", show, `Show ${dayRange(since, until)}`);
    return fill(body, nothing("A saved page holds the advice for the range that it opens on, with no filter. ", held));
  }
  if (!answer.rows) return fill(body, lackOf(answer, "advice"));
  fill(body, answer.rows.length ? answer.rows.map(findingCard) : nothing("No saving was found. Only single requests with a price are judged, not sums."));
}
