// Light or dark. The reader's switch is no step for Back, and the browser remembers it.

import { byId, redraw } from "./dom.js";
import { choose, chosen } from "./state.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let switched = null;

/** A browser can be set to refuse a page any storage. */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const theme = () => switched ?? chosen().get("theme") ?? withStorage((kept) => kept.getItem("tokenbook-theme")) ?? "";

export const showTheme = () => (document.documentElement.dataset.theme = theme());

prefersDark.addEventListener("change", redraw);
byId("theme").addEventListener("click", () => {
  const other = prefersDark.matches ? "light" : "dark";
  switched = theme() === other ? "" : other;
  withStorage((kept) => kept.setItem("tokenbook-theme", switched));
  choose({ theme: null }, true);
  redraw();
});
