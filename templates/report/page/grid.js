// The grid of shims and toolchains.

const scroller = byId("scroller");

/** Most cells look like another, so each look is made once and cloned. */
const looks = new Map();

function gridCell(row, toolchain) {
  const stripes = shown.targets.map((target) => shownAt(row, toolchain, target));
  const change = page.changes[Math.min(...stripes.filter(changeOf).map((view) => view.change))];
  const key = stripes.map(outcomeOf).join() + change?.kind;
  if (!looks.has(key)) {
    const outcomes = [...new Set(stripes.map(outcomeOf).filter(Boolean))];
    const label = [...new Set([...outcomes, change?.title.toLowerCase()])].filter(Boolean).join(", ") || "no cell to show";
    const made = element("td", { title: label, "aria-label": label, tabindex: -1 });
    made.textContent = signOf(change) + outcomes.map(letterOf).join("");
    const stop = (view, index) => `${colourOf(view)} 0 ${(100 * (index + 1)) / stripes.length}%`;
    made.className = `look${looks.size}${change?.isRegression || outcomes.includes("failed") ? " regression" : ""}`;
    const rule = `.look${looks.size} { background: linear-gradient(90deg, transparent 0, ${stripes.map(stop)}); }`;
    document.styleSheets[0].insertRule(rule, document.styleSheets[0].cssRules.length);
    looks.set(key, made);
  }
  return looks.get(key).cloneNode(true);
}

/** A row gets its cells when it comes near the view, since a whole catalogue has tens of thousands. */
const rowWatcher = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && target.isConnected && fillRow(target)),
  { root: scroller, rootMargin: "100% 0px" },
);
/** This many rows have their cells from the start, so that the first view is whole. */
const FIRST_ROWS = 60;

function fillRow(line) {
  if (line.cells.length === 1) line.append(...shown.toolchains.map((at) => gridCell(shown.rows[line.sectionRowIndex], at)));
  return line;
}

function drawGrid() {
  const { rows, toolchains } = shown;
  const heading = (scope, name) => element("th", { scope }, element("span", {}, name));
  const headings = toolchains.map((at) => heading("col", page.toolchains[at].name));
  const lines = rows.map((row) => element("tr", {}, heading("row", shims[row].name)));
  grid.replaceChildren(
    element("thead", {}, element("tr", {}, element("th", { "aria-label": "Shim" }), headings)),
    element("tbody", {}, lines),
  );
  rowWatcher.disconnect();
  lines.forEach((line, index) => (index < FIRST_ROWS ? fillRow(line) : rowWatcher.observe(line)));
  grid.querySelector("td")?.setAttribute("tabindex", 0);
  scroller.hidden = rows.length === 0;
  arrange();
}

/** A grid that is too wide for its column, and has few rows, goes above the open cell. Then both have the whole width. */
function arrange() {
  const main = document.querySelector("main");
  main.classList.remove("stacked");
  main.classList.toggle("stacked", scroller.scrollWidth > scroller.clientWidth && grid.offsetHeight < main.clientHeight / 3);
}

const cellAt = (line, column) => fillRow(grid.tBodies[0].rows[line]).cells[column + 1];
const placeOf = (cell) => [cell.parentElement.sectionRowIndex, cell.cellIndex - 1];

/** Scrolls a cell clear of the headings, which stay in place and whose size depends on the names. */
function scrollToCell(cell) {
  const gap = 4;
  scrollWithin(scroller, cell, { top: grid.tHead.offsetHeight + gap, left: cell.parentElement.cells[0].offsetWidth + gap });
}

function selectInGrid() {
  grid.querySelector('[aria-selected="true"]')?.removeAttribute("aria-selected");
  if (!opened) return;
  const cell = cellAt(shown.rows.indexOf(opened[0]), shown.toolchains.indexOf(opened[1]));
  cell.setAttribute("aria-selected", true);
  makeTabStop(cell);
  scrollToCell(cell);
}

function openCell(cell) {
  const [line, column] = placeOf(cell);
  const [row, toolchain] = [shown.rows[line], shown.toolchains[column]];
  returnTo = grid;
  show(worstCell(row, [toolchain], shown.targets) ?? [row, toolchain]);
}

addEventListener("resize", arrange);
grid.addEventListener("focusin", ({ target }) => {
  // Scrolling under a pressed mouse button would move the click to another cell.
  if (target.matches(":active")) return;
  scrollToCell(target);
  target.scrollIntoView({ block: "nearest", inline: "nearest" });
});
grid.addEventListener("click", ({ target }) => target.matches("td") && openCell(target));
grid.addEventListener("keydown", (event) => {
  if (!event.target.matches("td")) return;
  const [line, column] = placeOf(event.target);
  const [lastLine, lastColumn] = [shown.rows.length - 1, shown.toolchains.length - 1];
  const next = {
    ArrowUp: [line - 1, column],
    ArrowDown: [line + 1, column],
    ArrowLeft: [line, column - 1],
    ArrowRight: [line, column + 1],
    PageUp: [line - 20, column],
    PageDown: [line + 20, column],
    Home: [event.ctrlKey ? 0 : line, 0],
    End: [event.ctrlKey ? lastLine : line, lastColumn],
  }[event.key];
  if (next) {
    const within = (value, last) => Math.max(0, Math.min(value, last));
    const cell = cellAt(within(next[0], lastLine), within(next[1], lastColumn));
    makeTabStop(cell);
    cell.focus();
  } else if (event.key === "Enter" || event.key === " ") {
    openCell(event.target);
    detail.focus();
  } else {
    return;
  }
  event.preventDefault();
});
