"use strict";
// The page's data, and what all parts of its script use.

const byId = (id) => document.getElementById(id);
const [page, shims, views, texts] = JSON.parse(byId("data").textContent);
const [grid, detail] = [byId("grid"), byId("detail")];
const OUTCOMES = {
  direct: "The intrinsic is called by name: the front end knows it, and the back end selects it.",
  module: "Only the back end knows the intrinsic, so it is declared with its attributes and passed through.",
  inline: "The GPU's own instruction, written as inline PTX.",
  emulated: "The GPU lacks the instruction, and others stand in for it.",
  refused: "Using the shim is a compile-time error that says why.",
  failed: "An expectation, a compiler, ptxas or the snapshot objects.",
  skipped: "The toolchain cannot compile for the target.",
};
const SIGNS = { "!": "regression", "*": "other change", "+": "added", "−": "removed", "~": "same code" };

/** Children that are strings become text, never markup. */
function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

function button(attributes, onClick, ...children) {
  const made = element("button", { type: "button", ...attributes }, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/** Scrolls one box, and never the window, just far enough to show `child` inside the given margins. */
function scrollWithin(scroller, child, { top = 0, left = 0, bottom = 0 } = {}) {
  const [box, area] = [scroller.getBoundingClientRect(), child.getBoundingClientRect()];
  const [x, y] = [box.left + scroller.clientLeft, box.top + scroller.clientTop];
  // Of a child that is too large for the box, the start is shown.
  const distance = (start, end, min, max) => Math.min(Math.floor(start - min), Math.max(0, Math.ceil(end - max)));
  scroller.scrollBy(
    distance(area.left, area.right, x + left, x + scroller.clientWidth),
    distance(area.top, area.bottom, y + top, y + scroller.clientHeight - bottom),
  );
}

/** The grid is one stop for the Tab key, and so is the list of changes. */
function makeTabStop(chosen) {
  chosen.closest("table, nav").querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  chosen.setAttribute("tabindex", 0);
}

const focusIn = (part) => (part.querySelector('[tabindex="0"]') ?? detail).focus();
const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** A cell's place is its row, toolchain and target, as positions in the page's lists. */
const viewAt = (row, toolchain, target) => views[shims[row].cells[toolchain * page.targets.length + target] - 1];
const outcomeOf = (view) => view && (view.after?.outcome ?? "removed");
const colourOf = (view) => (view ? `var(--${outcomeOf(view)})` : "transparent");
const letterOf = (outcome) => (outcome in OUTCOMES ? outcome[0].toUpperCase() : "");

function signOf(change) {
  if (!change) return "";
  return change.isRegression ? "!" : change.isFolded ? "~" : ({ added: "+", removed: "−" }[change.kind] ?? "*");
}
