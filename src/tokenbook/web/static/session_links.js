// A session's name, and the button that opens it from any list.

import { nameOf, plain } from "./format.js";
import { button, h } from "./dom.js";
import { costliestName, groupBy, lastMoment, perTable } from "./sums.js";
import { rowsOf } from "./data.js";
import { choose } from "./state.js";
import { sessionKey, titleOf } from "./titles.js";

const ID_SHOWN = 16;

let opening = null;

/** The key of the control that opened a session, once. */
export const takeOpener = () => [opening, (opening = null)][0];

const bySession = perTable((rows) => groupBy(rows.filter((row) => row.session), sessionKey));

/** All of a session's rows, whatever the range and filters. */
export const wholeSession = (key) => bySession(rowsOf("usage")).get(key);

export const placeOf = (rows) =>
  [nameOf("project", costliestName(rows, "project")), plain(costliestName(rows, "branch"), 200)].filter(Boolean).join(" · ");

export const titleOfRows = (rows) => titleOf({ ...rows[0], last: lastMoment(rows) });

/** Opens the session's timeline. `scope` tells apart the buttons of a session that is listed more than once. */
export function sessionButton(session, scope, rows = wholeSession(sessionKey(session))) {
  const key = sessionKey(session);
  const open = () => {
    opening = `${scope} ${key}`;
    choose({ session: key });
  };
  const [title, place] = rows ? [titleOfRows(rows), placeOf(rows)] : ["", nameOf("source", session.source)];
  return button("", `${scope} ${key}`, open, h("bdi", title || place), " ", h("bdi.detail", title ? place : plain(session.session, ID_SHOWN)));
}
