// The two date boxes. While the reader types, they belong to the reader, and neither moves the other.

import { byId, redraw } from "./dom.js";
import { datedDay, isDay } from "./days.js";
import { bounds, chooseDays } from "./state.js";

const TYPING_PAUSE_MS = 500;

const boxes = [byId("since"), byId("until")];
let draft = null; // {hash, wrong, problem}: what is in the boxes is not the range. Any other choice ends it.
let typedHash = null; // Where this visit to the boxes last led. All of it is one step for Back.
let typing = 0;

const currentDraft = () => (draft?.hash === location.hash ? draft : (draft = null));

/** Why the boxes give no range, if they do not. */
export const dateProblem = () => currentDraft()?.problem;

export function dropDraft() {
  draft = null;
  redraw();
}

function faultOfBoxes() {
  const { since, until } = bounds();
  const unfinished = boxes.filter(({ value }) => !isDay(value));
  if (unfinished.length) return { wrong: unfinished, problem: `The ${unfinished[0].ariaLabel.toLowerCase()} is unfinished, or not in the calendar.` };
  const outside = boxes.filter(({ value }) => value < since || value > until);
  const edge = outside[0]?.value < since ? `before ${datedDay(since)}` : `after ${datedDay(until)}`;
  if (outside.length) return { wrong: outside, problem: `The command's own range leaves the days ${edge} out of this page.` };
  return boxes[0].value > boxes[1].value && { wrong: boxes, problem: "The first day is after the last." };
}

function applyDraft() {
  clearTimeout(typing);
  if (!currentDraft()) return;
  const fault = faultOfBoxes();
  draft = fault ? { ...fault, hash: location.hash } : null;
  if (!fault) {
    chooseDays(boxes[0].value, boxes[1].value, typedHash === location.hash);
    typedHash = location.hash;
  }
  redraw();
}

function onEdit() {
  draft = { ...currentDraft(), hash: location.hash };
  clearTimeout(typing);
  typing = setTimeout(applyDraft, TYPING_PAUSE_MS);
}

for (const box of boxes) {
  box.addEventListener("input", onEdit);
  box.addEventListener("keydown", ({ key }) => (key === "Enter" ? applyDraft() : /^(\d|Backspace|Delete)$/.test(key) && onEdit()));
  box.addEventListener("blur", ({ relatedTarget }) => {
    if (boxes.includes(relatedTarget)) return;
    applyDraft();
    typedHash = null;
  });
}

export function showDates(view) {
  for (const box of boxes) {
    box.setAttribute("aria-invalid", Boolean(currentDraft()?.wrong?.includes(box)));
    if (!currentDraft() && box.value !== view[box.id]) box.value = view[box.id];
  }
}
